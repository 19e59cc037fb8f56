#!/usr/bin/env bash
# Installs the wheel on a bare Debian 12, which has no compiler and cannot see this checkout, and runs
# the README's examples there. It needs root.
# Usage: packaging/bare.sh WHEEL FOLDER
set -euo pipefail
wheel=$(realpath "$1")
root=$(realpath --canonicalize-missing "$2")
cd "$(dirname "$0")/.."

if [[ ! -f $root/is_complete ]]; then
  rm -rf "$root"
  # shellcheck disable=SC2016 # The format is apt's.
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  debootstrap --variant=minbase --include=python3-venv bookworm "$root" "$mirror" >/dev/null
  touch "$root/is_complete"
fi

work=$root/work
rm -rf "$work"
mkdir -p "$work/examples"
cp -r testdata "$work"
cp -r examples/models "$work/examples"
python3 -m pip download --quiet --disable-pip-version-check --only-binary :all: --python-version 3.11 \
  --dest "$work/wheels" "$wheel"

# Each "$ command" with what it prints, and the Python sessions, for doctest.
awk '/^```/ { shown = 0 } /^\$ / { shown = 1; print substr($0, 3) >commands; next } shown' \
  commands="$work/commands" README.md >"$work/shown"
sed 's/^```.*//' README.md >"$work/readme.txt"

chroot "$root" /usr/bin/env -i PATH=/usr/bin LANG=C.UTF-8 bash -eu <<'END'
if command -v cc c++ dot; then exit 1; fi
cd /work
python3 -m venv environment
source environment/bin/activate
pip install --quiet --no-index --find-links wheels graphkit-ml
# The loader reads $ORIGIN from /proc, which a chroot lacks.
export LD_ORIGIN_PATH=/work/environment/lib/python3.11/site-packages/graphkit
python -m doctest readme.txt
test -s commands
bash commands </dev/null | diff shown -
graphdiff examples/models/v[12].pbtxt --format html -o page.html || test $? = 1
grep -q Tanh page.html
END
echo "The wheel works on a bare Debian 12."
