# shellcheck shell=bash
# Configuring and building.

cores=$(env -u OMP_NUM_THREADS -u OMP_THREAD_LIMIT nproc)
python_module=()
libtorch=()

# Lets ccache also serve pip, which builds a copy of these sources, and whose Python sets a locale.
share_ccache() {
  has ccache || return 0
  if [[ -z $(ccache --get-config base_dir) ]]; then export CCACHE_BASEDIR=$PWD; fi
  if [[ -z $(ccache --get-config sloppiness) ]]; then export CCACHE_SLOPPINESS=locale; fi
}

# configure FOLDER [CMAKE_ARGUMENT...]: runs CMake, unless the last run was this function's, with
# the same arguments and the same codecs.
configure() {
  local folder=$1 arguments=(-DSTOKER_BUILD_EXTRAS=ON) extra pyarrow
  read -ra extra <<<"${STOKER_CMAKE_ARGS:-}"
  if has ccache; then arguments+=(-DCMAKE_{CXX,CUDA}_COMPILER_LAUNCHER=ccache); fi
  for pyarrow in "${venv:?}"/lib/python3*/site-packages/pyarrow; do
    # The folder appears before pip has filled it.
    if compgen -G "$pyarrow-*.dist-info/RECORD" >/dev/null; then
      arguments+=("-DSTOKER_PYARROW=$pyarrow")
    fi
  done
  arguments+=("${extra[@]}" "${@:2}")
  local stamp=$folder/dev-arguments
  local inputs="${arguments[*]} without: ${absent_codecs:-}"
  local cache=$folder/CMakeCache.txt
  if [[ ! -f $cache || ! -f $stamp || $cache -nt $stamp || $(<"$stamp") != "$inputs" ]]; then
    rm -f "$stamp"
    CMAKE_GENERATOR=Ninja cmake -S . -B "$folder" --no-warn-unused-cli "${arguments[@]}"
    echo "$inputs" >"$stamp"
  fi
}

# compile FOLDER [TARGET...]
compile() {
  local targets=("${@:2}")
  share_ccache
  cmake --build "$1" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$cores}" \
    --target "${targets[@]:-all}"
}

# Makes the builds that follow include the Python package, for the interpreter in `python`.
with_python_module() {
  need_python_headers
  python_module=(-DSTOKER_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$(command -v "${python:?}")")
}

# configure_with_tests FOLDER [CMAKE_ARGUMENT...]
configure_with_tests() {
  if has_catch2; then need_build_tools; else need_build_tools catch2; fi
  configure "$@" -DSTOKER_BUILD_TESTS=ON "${python_module[@]}" "${libtorch[@]}"
}

# build_with_tests [TARGET...]
build_with_tests() {
  configure_with_tests build
  compile build "$@"
}

# build_programs TARGET...: needs no Catch2, and by default no Python.
build_programs() {
  need_build_tools
  configure build -DSTOKER_BUILD_TESTS=OFF -DTorch_DIR= \
    "${python_module[@]:--DSTOKER_BUILD_PYTHON=OFF}"
  compile build "$@"
}

has_gpu() {
  local no_gpus='"gpus": *\[[[:space:]]*\]' report
  report=$(build/bin/stoker doctor --json) || true
  [[ $report == *'"gpus"'* && ! $report =~ $no_gpus ]]
}

say_back_end() {
  if [[ -x build/bin/stoker ]] && ! has_gpu; then
    say "no GPU or no CUDA Toolkit, so Stoker uses its CPU back end (see build/bin/stoker doctor)"
  fi
}
