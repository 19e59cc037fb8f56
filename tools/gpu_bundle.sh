#!/usr/bin/env bash
# Packs the GPU tests and the benchmark, with all the libraries that are neither NVIDIA's nor the C
# library, and checks that the result starts somewhere else.
#
# Usage: tools/gpu_bundle.sh BUILD_FOLDER
set -euo pipefail
build=$1
archive=$build/graphkit-gpu.tar.xz
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

bundle=$work/graphkit-gpu
mkdir -p "$bundle"/{bin,lib}
cp "$build"/{gpu_test,sparse_test,bench_gpu,graphdiff,libgraphkit_cuda.so} "$bundle/bin"
strip "$bundle"/bin/*
ldd "$bundle"/bin/* | awk '$2 == "=>" { print $3 }' | sort -u |
  grep -Ev '/lib(cu|nv|(c|m|dl|rt|pthread)\.so)' | xargs cp -t "$bundle/lib"
cp -r testdata bench/gpu.py "$bundle"
cp tools/gpu_bundle_run.sh "$bundle/run"
tar -C "$work" -cf "$archive" -I 'xz -T0 --x86 --lzma2=preset=2' graphkit-gpu

rm -r "$bundle"
tar -C "$work" -xf "$archive"
"$bundle/run" start
size=$(($(stat -c %s "$archive") / 1000000))
echo "$archive: $size MB"
((size < 50))
