#!/usr/bin/env bash
# Checks each way of getting graphkit, as someone outside this tree would use it.
# Usage: packaging/check.sh BUILD_FOLDER, once that holds the .deb.
set -euo pipefail
build=$(realpath "$1")
cd "$(dirname "$0")/.."
source=$PWD
RELEASES=(a505eb1)
work=$build/outside
rm -rf "$work"
mkdir "$work"
cd "$work"
if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$source; fi

expect() { grep -q -e "$1" || { echo "expected to see: $1" >&2 && false; }; }

# outside FOLDER OPTION builds and runs the project in packaging/outside.
outside() {
  cmake -S "$source/packaging/outside" -B "$1" -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "${@:2}" >/dev/null
  cmake --build "$1" --parallel "$(nproc)" >"$1.log" || { cat "$1.log" && false; }
  "$1/use" >"$1.out"
  expect 'float32\[1,2,1,2\] {0, 2, 1, 3}' <"$1.out"
  if grep -E -m1 -e '-Werror|-Wextra|_test\.cc' "$1/compile_commands.json"; then
    echo "graphkit's warnings or tests have reached an outside project" >&2
    false
  fi
}

echo "find_package, each installed header on its own, and the examples of today and of each release"
cmake --install "$build" --prefix prefix >/dev/null
versions=(today)
cp -R "$source/examples" today
for release in "${RELEASES[@]}"; do
  if ! git -C "$source" cat-file -e "$release" 2>/dev/null; then
    echo "This clone lacks the release $release, so its examples are not checked" >&2
    continue
  fi
  mkdir "$release"
  git -C "$source" archive "$release:examples" | tar -x -C "$release"
  versions+=("$release")
done
outside found -DCMAKE_PREFIX_PATH="$work/prefix" -DEXAMPLES="$(printf '%s;' "${versions[@]/#/$work/}")"
for version in "${versions[@]}"; do
  expect '^float32\[1,10\]' <<<"$("found/${version}_build_cnn" "$version/cnn")"
  expect 'Relu -> Tanh' <<<"$("found/${version}_compare_and_run" "$version"/models/v[12].pbtxt)"
done
for release in "${versions[@]:1}"; do
  ctest --build-and-test "$release/rewrite_test" "$release/build" --build-generator Ninja \
    --build-options -DCMAKE_PREFIX_PATH="$work/prefix" \
    --test-command ctest --no-tests=error >"$release.log" || { cat "$release.log" && false; }
done

echo "FetchContent, from the last commit"
outside fetched -DGRAPHKIT_URL="file://$source" -DGRAPHKIT_TAG="$(git -C "$source" rev-parse HEAD)"

echo "The Debian package"
dpkg-deb --extract "$build"/graphdiff_*.deb root
expect 'libdnnl' <<<"$(dpkg-deb --field "$build"/graphdiff_*.deb Depends)"
PATH=$work/root/usr/bin:$PATH
if readelf --dynamic root/usr/bin/graphdiff | grep -F "$source"; then false; fi
cp "$source"/examples/models/* .
expect 'Relu -> Tanh' <<<"$(graphdiff v1.pbtxt v2.pbtxt)"
expect 'float32\[1,3\]' <<<"$(graphdiff run v2.pbtxt 2>/dev/null)"
expect '^ *--max-memory SIZE$' <<<"$(man -l root/usr/share/man/man1/graphdiff.1.gz)"

# shellcheck source=packaging/completion.bash
source root/usr/share/bash-completion/completions/graphdiff
completions() (
  set +e # As in an interactive shell.
  COMP_WORDS=(graphdiff "$@") COMP_CWORD=$#
  _graphdiff graphdiff "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
  echo "${COMPREPLY[*]}"
)
completions con | expect '^convert$'
completions run v1.pbtxt --no-o | expect '^--no-optimize$'
completions run v1.pbtxt --mode '' | expect '^graph eager$'
completions v1.pbtxt v2.pbtxt --like | expect '^--like-tensorflow$'
completions run v1.pbtxt --allow | expect '^--allow-tf32$'
