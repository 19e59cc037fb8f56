#!/usr/bin/env bash
# Runs the GPU bundle: ./run [start|test|sanitize|bench]..., by default all four. It goes on past
# failures, takes less than ten minutes, and leaves all that it found in report.txt.
set -uo pipefail
cd "$(dirname "$0")" || exit

# PyTorch keeps to the system's libraries, so only our own programs are given these.
ours=(env "LD_LIBRARY_PATH=$PWD/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")
model=(bin/graphdiff run testdata/frozen/mobilenet/frozen.pb --device gpu --no-fallback)
# Some tests make a call fail on purpose.
sanitizer=(compute-sanitizer --error-exitcode 1 --report-api-errors no)
logs=$(mktemp -d)
trap 'rm -rf "$logs"' EXIT
names=()

# check NAME SECONDS COMMAND... starts a check in the background.
check() {
  local name=$1
  names+=("$name")
  (
    SECONDS=0
    timeout --kill-after 5 "${@:2}" >"$logs/$name" 2>&1
    case $? in
      0) verdict=passed ;;
      124 | 137) verdict="FAILED, out of time" ;;
      *) verdict=FAILED ;;
    esac
    echo "$name: $verdict ($SECONDS s)" | tee "$logs/$name.verdict"
  ) &
}

# check_tests NAME SECONDS PROGRAM SHARDS [TOOL...]
check_tests() {
  for ((shard = 0; shard < $4; ++shard)); do
    check "$1 $3 $((shard + 1)) of $4" "$2" "${ours[@]}" GTEST_TOTAL_SHARDS="$4" GTEST_SHARD_INDEX="$shard" \
      "${@:5}" "bin/$3"
  done
}

# Only a module that has loaded can say that the driver or the GPU is missing.
start() {
  local output
  output=$("${ours[@]}" "${model[@]}" 2>&1) || [[ $output == *"no GPU: the NVIDIA driver"* ]] || {
    echo "$output" && return 1
  }
  "${ours[@]}" bin/gpu_test --gtest_list_tests >/dev/null
}

(($# > 0)) || set -- start test sanitize bench
for step in "$@"; do
  case $step in
    start) check start 20 bash -c "$(declare -p ours model && declare -f start); start" ;;
    test)
      # Without a GPU this fails and says what is missing, where the tests are only skipped.
      check "test graphdiff" 90 "${ours[@]}" "${model[@]}"
      check_tests test 90 gpu_test 3
      check_tests test 90 sparse_test 1
      ;;
    sanitize)
      check "memcheck graphdiff" 270 "${ours[@]}" "${sanitizer[@]}" "${model[@]}"
      check_tests memcheck 270 gpu_test 5 "${sanitizer[@]}"
      check_tests memcheck 270 sparse_test 1 "${sanitizer[@]}"
      # The kernels of ours that share memory within a block.
      check_tests racecheck 270 gpu_test 3 GTEST_FILTER='*Attention*:*LayerNorm*:*Lines*:*TopK*:*Transposes*' \
        "${sanitizer[@]}" --tool racecheck --kernel-name kns=graphkit
      ;;
    bench) check bench 180 python3 gpu.py "${ours[@]}" bin/bench_gpu ;;
    *) echo "There is no step $step." >&2 && exit 2 ;;
  esac
  wait
done

{
  nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>&1
  for name in "${names[@]}"; do cat "$logs/$name.verdict"; done
  for name in "${names[@]}"; do printf '\n==== %s\n' "$name" && cat "$logs/$name"; done
} >report.txt
[[ ! -f $logs/bench ]] || cat "$logs/bench"
echo "The report is $PWD/report.txt."
! grep -q FAILED "$logs"/*.verdict
