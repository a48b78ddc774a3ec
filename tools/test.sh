# shellcheck shell=bash
# The test commands. Each goes on after a failure, so that one run shows them all.

test_modules=(pytest xdist PIL numpy matplotlib soundfile tifffile webdataset torch torchvision
  torchaudio nanobind cloudpickle jax ipykernel jupyter_client timm lightning accelerate transformers
  datasets albumentations pyarrow pandas polars duckdb botocore pycocotools)

# Put before a test runner, by `sanitize`.
launcher=()

# run_ctest FOLDER [ARGUMENT...]: also lists the cases that were skipped inside the programs.
run_ctest() {
  local status=0
  "${launcher[@]}" ctest --test-dir "$1" --output-on-failure --no-tests=error "${@:2}" || status=1
  grep -ah '^SKIPPED ' "$1/Testing/Temporary/LastTest.log" || true
  return $status
}

# run_pytest FOLDER [ARGUMENT...]
run_pytest() {
  STOKER_BIN=$PWD/$1/bin "${launcher[@]}" "${python:?}" -m pytest -q "${@:2}"
}

need_test_packages() {
  local missing=()
  need_build_tools
  has_header dlpack/dlpack.h || missing+=(libdlpack-dev)
  [[ -d ${STOKER_FASHION_MNIST:-/usr/share/datasets/fashion-mnist} ]] ||
    missing+=(dataset-fashion-mnist)
  apt_install "${missing[@]}"
}

# PyTorch and the rest take minutes to install, on one core, so the C++ is built meanwhile.
install_modules_while_building() {
  need_python pytest
  if has_modules "${python:?}" "${test_modules[@]}"; then return; fi
  need_python "${test_modules[@]}" &
  local installing=$!
  build_with_tests
  wait $installing
}

test_all() {
  local status=0
  need_mpirun
  want_promtool
  want_servers
  need_test_packages
  install_modules_while_building
  need_python "${test_modules[@]}"
  with_python_module
  want_libtorch
  build_with_tests
  say_back_end
  run_ctest build --parallel "${cores:?}" || status=1
  run_pytest build --numprocesses $((cores < 8 ? cores : 8)) --ignore tests/install || status=1
  ((status == 0)) || fail "some tests failed"
}

# Leaves out the decoders' long sums. The case that is kept moves work between threads.
run_fake_device_briefly() {
  local sums='~[#jpeg_loader_test]~[#png_loader_test]~[#png_stages_test]'
  timeout 900 "${launcher[@]}" "$1/tests/test_gpu_collate" --filenames-as-tags \
    "$sums~[gpu]~[.],workers decode the PNGs that they can keep up with"
}

# sanitize KIND [quick]
sanitize() {
  local folder checks status=0 threaded=(shm workers loader)
  case $1 in
    address) folder=build/asan checks=address,undefined ;;
    thread) folder=build/tsan checks=thread ;;
    *) misuse "sanitize takes \"address\", \"thread\" or \"quick\", not \"$1\"" ;;
  esac
  if [[ $1 == address ]]; then need_python "${test_modules[@]}"; fi
  # Unoptimised Clang compiles these checks five times as fast as GCC at -O1.
  need_clang
  CXX=${clang:?} configure_with_tests $folder -DSTOKER_SANITIZE=$checks -DSTOKER_CUDA=OFF \
    -DSTOKER_BUILD_EXTRAS=OFF -DCMAKE_BUILD_TYPE=None \
    "-DCMAKE_CXX_FLAGS=-g1 -w" -DCMAKE_UNITY_BUILD_BATCH_SIZE=0

  # Older runtimes cannot place their shadow memory under a recent kernel's randomisation.
  if setarch -R true &>/dev/null; then launcher=(setarch -R); fi

  # A worker that a sanitizer stops is replaced, and its test passes: so reports go to files, and
  # any report fails the run. Tests send workers fatal signals on purpose; those are no reports.
  local reports=$PWD/$folder/reports
  local options="log_path='$reports/report':handle_segv=0:handle_sigbus=0:handle_sigfpe=0"
  # The tests start thousands of processes, and separate stacks would make each a quarter dearer.
  local -x ASAN_OPTIONS=$options:detect_stack_use_after_return=0 TSAN_OPTIONS=$options
  local -x UBSAN_OPTIONS=$options:print_stacktrace=1:print_summary=1:report_error_type=1
  rm -rf "$reports"
  mkdir "$reports"

  if [[ $1 == address ]]; then
    local slow=public_headers
    local tests=(tests --ignore=tests/{libtorch,python,bench,install,package,cli/test_examples.py})
    if [[ ${2:-} == quick ]]; then
      slow+='|^gpu_collate$'
      # Those that give the programs damaged or hostile bytes.
      tests=(tests/{data/codecs,workers/program,daemon/test_daemon_access.py}
        tests/data/{sources/test_damage,sources/tables/test_reading,storage/test_same_bytes}.py)
    else
      need_mpirun
    fi
    want_servers
    compile $folder
    run_ctest $folder --parallel "$cores" --label-exclude gpu --exclude-regex "$slow" || status=1
    [[ ${2:-} != quick ]] || run_fake_device_briefly $folder || status=1
    run_pytest $folder -m "not gpu and not unsanitized" --numprocesses "${cores:?}" "${tests[@]}" ||
      status=1
  else
    compile $folder stoker-worker "${threaded[@]/#/test_}" test_gpu_collate
    run_ctest $folder --tests-regex "^($(IFS='|' && echo "${threaded[*]}"))\$" || status=1
    run_fake_device_briefly $folder || status=1
  fi
  if grep -rq 'SUMMARY: ' "$reports"; then
    cat "$reports"/*
    status=1
  fi
  ((status == 0)) || fail "some tests failed under -fsanitize=$checks"
}

build_for_gpu() {
  build_with_tests
  has_gpu || fail "this needs a GPU, and Stoker finds none (see build/bin/stoker doctor)"
  export STOKER_REQUIRE_GPU=1
}

gpu_test() {
  local status=0 parallel=()
  use_present_python pytest PIL numpy || need_python "${test_modules[@]}"
  if has_modules "$python" nanobind && has_python_headers; then
    with_python_module
  else
    say "$python lacks nanobind or Python's headers, so the Python package is not tested"
  fi
  want_libtorch
  build_for_gpu
  if has_modules "$python" xdist; then parallel=(--numprocesses $((cores < 8 ? cores : 8))); fi
  run_ctest build --label-regex gpu --parallel "$cores" || status=1
  run_pytest build -m gpu "${parallel[@]}" || status=1
  # These measure the whole GPU, so nothing else may run beside them.
  build/tests/test_gpu_collate "[alone]" || status=1
  ((status == 0)) || fail "some GPU tests failed"
}

# under_compute_sanitizer TOOL NAME...
under_compute_sanitizer() {
  local name status=0 cases='[gpu]~[unsanitized]~[.]'
  [[ $1 != racecheck ]] || cases+='~[long]'
  for name in "${@:2}"; do
    [[ $("build/tests/test_$name" --list-tests "$cases") == *'[gpu]'*'matching test case'* ]] || continue
    echo "test_$name under $1"
    compute-sanitizer --tool "$1" --error-exitcode 1 --target-processes application-only \
      --report-api-errors no --require-cuda-init no \
      "build/tests/test_$name" "$cases" || status=1
  done
  return $status
}

gpu_sanitize() {
  local tool names failed=() tools=(memcheck racecheck initcheck synccheck)
  local -A job
  build_for_gpu
  PATH+=:${CUDA_HOME:-/usr/local/cuda}/bin
  has compute-sanitizer || fail "compute-sanitizer, from the CUDA Toolkit, is not on the PATH"
  mapfile -t names < <(ctest --test-dir build -N -L gpu | sed -n 's/.*#.*: \(.*\)_gpu$/\1/p')
  ((${#names[@]} > 0)) || fail "this build has no GPU tests"
  for tool in "${tools[@]}"; do
    under_compute_sanitizer "$tool" "${names[@]}" &>"build/$tool.log" &
    job[$tool]=$!
  done
  for tool in "${tools[@]}"; do
    wait "${job[$tool]}" || failed+=("$tool")
    cat "build/$tool.log"
  done
  ((${#failed[@]} == 0)) || fail "not clean under ${failed[*]}"
  say "clean under ${tools[*]}"
}

soak() {
  need_python pytest PIL numpy
  build_with_tests stoker_cli stokerd
  STOKER_SOAK_SECONDS=${STOKER_SOAK_SECONDS:-300} run_pytest build -s tests/daemon/test_daemon_soak.py
}

ray_test() {
  want_servers
  need_python pytest PIL numpy nanobind cloudpickle torch ray
  with_python_module
  build_with_tests stoker-worker stoker_cli stoker_python
  run_pytest build tests/hosts -k ray
}

chaos() {
  export STOKER_CHAOS_EVENTS=${STOKER_CHAOS_EVENTS:-1000}
  need_python pytest PIL numpy nanobind cloudpickle
  with_python_module
  build_with_tests stoker-worker test_recovery stoker_cli stoker_python
  build/tests/test_recovery "[chaos]"
  run_pytest build tests/python/drawn/test_drawn.py -k chaos
}
