# shellcheck shell=bash
# Finds what a command needs by trying it, not by asking dpkg, so that a machine with no network
# or with tools from elsewhere installs nothing.

has() { command -v "$1" >/dev/null; }

has_header() {
  local prefix prefixes flags=()
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}"
  for prefix in "${prefixes[@]}"; do flags+=("-I$prefix/include"); done
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" |
    "${CXX:-c++}" -E -x c++ "${flags[@]}" - &>/dev/null
}

has_catch2() { has_header catch2/catch.hpp || has_header catch2/catch_test_macros.hpp; }

apt_get() {
  local as_root=()
  has apt-get || fail "there is no apt-get here: install the equivalents of these: ${wanted[*]}"
  if ((EUID != 0)); then
    has sudo || fail "there is no sudo here: as root, run: apt-get install ${wanted[*]}"
    as_root=(sudo)
  fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

apt_update() {
  [[ -z ${apt_updated:-} ]] || return 0
  apt_updated=1
  # One broken source, which may have nothing to do with these packages, should not stop us.
  apt_get update || say "some package lists could not be updated"
}

apt_install() {
  (($# > 0)) || return 0
  wanted=("$@")
  say "installing $*"
  apt_update
  apt_get install -y --no-install-recommends "$@" >/dev/null || fail "could not install $*"
}

# need_build_tools [PACKAGE...]: what the library and the programs need, and those packages too.
need_build_tools() {
  local missing=("$@") pair
  has "${CXX:-c++}" || missing+=(g++)
  has cmake || missing+=(cmake)
  has ninja || missing+=(ninja-build)
  for pair in boost/asio.hpp=libboost-dev CLI/CLI.hpp=libcli11-dev fmt/core.h=libfmt-dev \
    curl/curl.h=libcurl4-openssl-dev jpeglib.h=libjpeg-dev libdeflate.h=libdeflate-dev \
    nlohmann/json.hpp=nlohmann-json3-dev openssl/evp.h=libssl-dev png.h=libpng-dev \
    spdlog/spdlog.h=libspdlog-dev xxhash.h=libxxhash-dev zlib.h=zlib1g-dev zstd.h=libzstd-dev; do
    has_header "${pair%=*}" || missing+=("${pair#*=}")
  done
  # A build works without ccache, so it is never the only reason to install.
  if ((${#missing[@]} > 0)) && ! has ccache; then missing+=(ccache); fi
  apt_install "${missing[@]}"
  want_codecs
}

# Whether one of apt's servers answers within a few seconds. Changes nothing.
apt_is_online() {
  local folder uri status=1
  has apt-get || return 1
  folder=$(mktemp -d)
  for uri in $(apt-get --print-uris update 2>/dev/null | grep -o "[^']*/InRelease" | head -n 3); do
    if timeout 5 /usr/lib/apt/apt-helper -o Acquire::Retries=0 download-file "$uri" \
      "$folder/InRelease" &>/dev/null; then
      status=0
      break
    fi
  done
  rm -rf "$folder"
  return $status
}

# A build works without these, so they are installed only where that looks possible.
want_codecs() {
  local missing=() pair
  for pair in webp/demux.h=libwebp-dev tiffio.h=libtiff-dev gif_lib.h=libgif-dev \
    avif/avif.h=libavif-dev sndfile.h=libsndfile1-dev isa-l/crc.h=libisal-dev \
    protozero/pbf_reader.hpp=libprotozero-dev yaml.h=libyaml-dev; do
    has_header "${pair%=*}" || missing+=("${pair#*=}")
  done
  ((${#missing[@]} > 0)) || return 0
  if { ((EUID == 0)) || has sudo; } && apt_is_online && (apt_install "${missing[@]}"); then
    return
  fi
  absent_codecs=${missing[*]}
  say "building without $absent_codecs, so files that need them will be refused"
}

need_mpirun() { has mpirun || apt_install openmpi-bin; }

# Only the one program is taken, since installing its package would also start a server. Where
# that cannot be had, the test that needs it says so.
want_promtool() {
  local folder=$PWD/build/promtool
  PATH+=:$folder/usr/bin
  if has promtool || ! apt_is_online; then return; fi
  say "unpacking promtool into build/promtool"
  mkdir -p "$folder"
  wanted=(prometheus)
  if ((EUID == 0)) || has sudo; then apt_update; fi
  (cd "$folder" && apt-get -qq download prometheus 2>/dev/null &&
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool && rm prometheus_*.deb) ||
    say "could not get promtool"
}

# The tests read buckets from MinIO, and URLs from nginx. Like promtool, nginx is only unpacked. A
# server that cannot be had makes its tests skip, or with STOKER_REQUIRE_SERVERS=1, fail.
want_servers() {
  local folder=$PWD/build/nginx
  if ! has minio && [[ ! -x build/minio/bin/minio ]]; then
    say "installing MinIO into build/minio"
    { has micromamba && micromamba create -qy -p "$PWD/build/minio" -c conda-forge minio-server; } ||
      say "could not get MinIO: put minio on the PATH, or install micromamba"
  fi
  if has nginx || [[ -x /usr/sbin/nginx || -x $folder/usr/sbin/nginx ]] || ! apt_is_online; then
    return
  fi
  say "unpacking nginx into build/nginx"
  mkdir -p "$folder"
  wanted=(nginx)
  if ((EUID == 0)) || has sudo; then apt_update; fi
  (cd "$folder" && apt-get -qq download nginx 2>/dev/null &&
    dpkg-deb --fsys-tarfile nginx_*.deb | tar -x ./usr/sbin/nginx && rm nginx_*.deb) ||
    say "could not get nginx"
}

# need_llvm_tool NAME: sets `llvm_tool` to version 22 of it, or else to the newest to be had.
need_llvm_tool() {
  local version
  for version in 22 21 20 19 18; do
    llvm_tool=$1-$version
    if has "$llvm_tool"; then return; fi
    has apt-get || continue
    wanted=("$llvm_tool")
    apt_update
    if [[ $(LC_ALL=C apt-cache policy "$llvm_tool") == *"Candidate: "[0-9]* ]]; then
      apt_install "$llvm_tool"
      return
    fi
  done
  llvm_tool=$1
  has "$1" || apt_install "$1"
}

# Sets `clang` to a C++ compiler that has the sanitizers' runtimes and libFuzzer.
need_clang() {
  need_llvm_tool clang
  [[ -n $(find -L "$("$llvm_tool" --print-resource-dir)" -name 'libclang_rt.fuzzer*') ]] ||
    apt_install "libclang-rt${llvm_tool#clang}-dev"
  # shellcheck disable=SC2034 # Its callers read it.
  clang=${llvm_tool/clang/clang++}
}

venv=$PWD/build/venv

# The pixel tests compare with this release of Pillow. The linters are pinned so that a new rule
# does not fail an old commit.
declare -A requirement=(
  [PIL]=pillow==12.3.0 [xdist]=pytest-xdist [ruff]=ruff==0.17.8 [mypy]=mypy==2.5.0
  [ray]='ray[train]'
)

# has_modules PYTHON MODULE...
has_modules() {
  "$1" -c 'import importlib.util, sys
sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))' "${@:2}" &>/dev/null
}

has_python_headers() {
  "${python:?}" -c 'import os, sys, sysconfig
sys.exit(not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")))'
}

need_python_headers() { has_python_headers || apt_install python3-dev; }

# use_present_python MODULE...: sets `python` to one that has them, in any version, if there is one.
use_present_python() {
  if [[ -n ${STOKER_PYTHON:-} ]]; then
    python=$STOKER_PYTHON
    return
  fi
  for python in "$venv/bin/python" python3; do
    if has_modules "$python" "$@"; then return; fi
  done
  return 1
}

# need_python MODULE...: sets `python` to one that has them, in the versions above.
need_python() {
  python=${STOKER_PYTHON:-$venv/bin/python}
  [[ -z ${STOKER_PYTHON:-} ]] || return 0
  if ! has_modules "$python" pip; then
    has_modules python3 ensurepip || apt_install python3-venv ca-certificates
    python3 -m venv --clear "$venv"
  fi
  local module packages=() pip=("$python" -m pip --disable-pip-version-check install --quiet)
  for module in "$@"; do packages+=("${requirement[$module]:-$module}"); done
  if ! "${pip[@]}" --no-index "${packages[@]}" &>/dev/null; then
    say "installing ${packages[*]} into build/venv"
    "${pip[@]}" "${packages[@]}"
  fi
}
