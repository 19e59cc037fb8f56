#!/usr/bin/env bash
# Runs the GPU bundle: ./run [start|test|sanitize|bench]..., by default the last three.
set -uo pipefail
cd "$(dirname "$0")" || exit

# PyTorch keeps to the system's libraries, so only our own programs are given these.
ours=(env "LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")

run_tests() {
  "${ours[@]}" "$@" bin/gpu_test --gtest_brief=1 && "${ours[@]}" "$@" bin/sparse_test --gtest_brief=1
}

step() {
  case $1 in
    start) "${ours[@]}" bin/gpu_test --gtest_list_tests >/dev/null && "${ours[@]}" bin/graphdiff --version ;;
    test)
      # Without a GPU this says what is missing, where the tests would only be skipped.
      "${ours[@]}" bin/graphdiff run testdata/frozen/mobilenet/frozen.pb --device gpu --no-fallback &&
        run_tests
      ;;
    sanitize)
      # Some tests make a call fail on purpose.
      step test >/dev/null && run_tests compute-sanitizer --error-exitcode 1 --report-api-errors no
      ;;
    bench) python3 gpu.py "${ours[@]}" bin/bench_gpu ;;
    *) echo "There is no step $1." >&2 && false ;;
  esac
}

(($# > 0)) || set -- test sanitize bench
status=0
for name in "$@"; do
  if step "$name"; then echo "$name: passed"; else echo "$name: FAILED" && status=1; fi
done
exit $status
