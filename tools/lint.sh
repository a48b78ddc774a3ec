# shellcheck shell=bash
# Formatters and linters.

# sort_files [FILE...]: sorts those files, or else all the project's, into `cpp`, `py` and `sh`.
sort_files() {
  local file files=() root=$PWD
  for file in "$@"; do
    files+=("$(cd "${caller:?}" && realpath -e --relative-to="$root" -- "$file")") || exit 2
  done
  if (($# == 0)); then
    has git || apt_install git
    mapfile -td '' files < <(git ls-files -z --cached --others --exclude-standard)
    ((${#files[@]} > 0)) || fail "this is not a git checkout, so name the files"
  fi
  cpp=() py=() sh=()
  for file in "${files[@]}"; do
    [[ -e $file ]] || continue
    case $file in
      *.cpp | *.hpp | *.cu | *.cuh) cpp+=("$file") ;;
      *.py | *.pyi) py+=("$file") ;;
      *.sh | dev | .ci/run) sh+=("$file") ;;
    esac
  done
}

# Runs one linter, and notes a failure without stopping the others.
check() {
  say "$1"
  "${@:2}" || failed+=("$1")
}

lint() {
  local failed=() typed=() file
  sort_files "$@"
  if ((${#sh[@]} > 0)); then
    has shellcheck || apt_install shellcheck
    check shellcheck shellcheck --external-sources "${sh[@]}"
  fi
  if ((${#py[@]} > 0)); then
    need_python ruff mypy PIL numpy matplotlib
    check "ruff format" "${python:?}" -m ruff format --quiet --diff "${py[@]}"
    check "ruff check" "$python" -m ruff check --quiet "${py[@]}"
    # mypy reads a module's stub in place of the module.
    for file in "${py[@]}"; do [[ $file == tests/* || -e ${file}i ]] || typed+=("$file"); done
    if ((${#typed[@]} > 0)); then check mypy "$python" -m mypy "${typed[@]}"; fi
  fi
  if ((${#cpp[@]} > 0)); then
    need_llvm_tool clang-format
    check clang-format "${llvm_tool:?}" --dry-run --Werror "${cpp[@]}"
    need_llvm_tool clang-tidy
    has python3 || apt_install python3
    need_python nanobind pyarrow
    with_python_module
    want_libtorch
    build_with_tests build.ninja
    check clang-tidy python3 tools/tidy.py --program "$llvm_tool" \
      --jobs "${CMAKE_BUILD_PARALLEL_LEVEL:-${cores:?}}" "${cpp[@]}"
  fi
  ((${#failed[@]} == 0)) || fail "not clean: ${failed[*]}"
}

format() {
  sort_files "$@"
  if ((${#cpp[@]} > 0)); then
    need_llvm_tool clang-format
    "$llvm_tool" -i "${cpp[@]}"
  fi
  if ((${#py[@]} > 0)); then
    need_python ruff
    "$python" -m ruff check --quiet --select I --fix "${py[@]}"
    "$python" -m ruff format --quiet "${py[@]}"
  fi
}
