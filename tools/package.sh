# shellcheck shell=bash
# Installing Stoker, making its packages, and trying every way to install.

need_package_tools() {
  local missing=()
  has dpkg-shlibdeps || missing+=(dpkg-dev)
  has file || missing+=(file)
  has git || missing+=(git)
  apt_install "${missing[@]}"
  need_python auditwheel patchelf pyarrow "$@"
  need_python_headers
}

installed_targets=(stoker_cli stokerd stoker_worker_library)

# install_stoker [PREFIX]
install_stoker() {
  local prefix as_root=()
  if (($# > 0)); then
    [[ -n $1 ]] || misuse "the prefix is empty"
    prefix=$(cd "${caller:?}" && realpath -ms -- "$1")
  elif ((EUID != 0)); then
    has sudo || fail "there is no sudo here: name a folder of your own, as in ./dev install ~/.local"
    as_root=(sudo)
  fi
  build_programs "${installed_targets[@]}"
  # If root made this file, no later install by its user could write it.
  [[ -e build/install_manifest.txt ]] || touch build/install_manifest.txt
  "${as_root[@]}" "$(command -v cmake)" --install build --prefix "${prefix:-/usr/local}"
  if (($# == 0)); then "${as_root[@]}" ldconfig; fi
}

# build_wheel FOLDER: builds beside build/, and as build/ was, so that ccache knows the library.
build_wheel() (
  trap 'rm -rf .wheel' EXIT
  if has ccache; then export CMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache; fi
  CXX=${CXX:-c++} CMAKE_ARGS=${STOKER_CMAKE_ARGS:-} "${python:?}" -m pip wheel . --no-deps \
    --disable-pip-version-check --config-settings build-dir=.wheel --wheel-dir "$1"
)

package() {
  need_package_tools
  build_programs "${installed_targets[@]}"
  rm -rf build/packages
  (cd build && cpack)
  build_wheel build/packages/plain
  tools/bundle_wheel.sh "${python:?}" build/packages/plain/*.whl build/packages
  rm -r build/packages/{plain,_CPack_Packages}
  say "made" build/packages/*
}

install_test() {
  need_package_tools pytest PIL numpy
  build_with_tests "${installed_targets[@]}"
  run_pytest build tests/install
}
