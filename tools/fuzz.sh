# shellcheck shell=bash
# Fuzzing with libFuzzer.

# fuzz [NAME...] [--seconds S]
fuzz() {
  local folder=build/libfuzzer seconds=600 names=() failed=() name
  while (($# > 0)); do
    if [[ $1 == --seconds ]]; then
      [[ ${2:-} =~ ^[1-9][0-9]*$ ]] || misuse "--seconds takes a whole number above 0"
      seconds=$2
      shift
    else
      [[ -f tests/fuzz/$1_fuzz.cpp ]] || misuse "there is no tests/fuzz/$1_fuzz.cpp"
      names+=("$1")
    fi
    shift
  done
  if ((${#names[@]} == 0)); then
    for name in tests/fuzz/*_fuzz.cpp; do names+=("$(basename "$name" _fuzz.cpp)"); done
  fi

  need_build_tools
  need_clang
  CXX=${clang:?} configure $folder -DSTOKER_FUZZ=ON -DSTOKER_BUILD_TESTS=OFF \
    -DSTOKER_SANITIZE=address,undefined -DSTOKER_CUDA=OFF -DSTOKER_BUILD_EXTRAS=OFF \
    -DSTOKER_WERROR=OFF -DCMAKE_BUILD_TYPE=None "-DCMAKE_CXX_FLAGS=-O1 -g1"
  compile $folder "${names[@]/#/fuzz_}"

  mkdir -p $folder/findings
  for name in "${names[@]}"; do
    local corpus=$folder/corpus/$name log=$folder/$name.log
    mkdir -p "$corpus"
    if UBSAN_OPTIONS=print_stacktrace=1 "$folder/fuzz/fuzz_$name" "--seeds=$corpus" "$corpus" \
      "-max_total_time=$seconds" -timeout=20 -malloc_limit_mb=512 \
      "-artifact_prefix=$folder/findings/$name-" &>"$log"; then
      say "$name: $(grep -a '^Done ' "$log"), nothing found"
    else
      grep -av '^#[0-9]' "$log" | tail -n 80 >&2
      failed+=("$name")
    fi
  done
  ((${#failed[@]} == 0)) || fail "findings in ${failed[*]}: the inputs are in $folder/findings"
}
