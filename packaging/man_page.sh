#!/usr/bin/env bash
# Prints the man page, made from what --help says.
# Usage: packaging/man_page.sh GRAPHDIFF
set -euo pipefail
graphdiff=$1

# An entry is a term and then, after two spaces or on the next line, what it means.
help_as_roff() {
  "$graphdiff" "$@" --help | sed -E '
    s/\\/\\e/g; s/-/\\-/g; t escaped
    :escaped
    /^$/d
    /^Example:$/ { s/.*/.PP\n.I Example:\n.IP/; n; s/^ +//; s/-/\\-/g; b }
    s/^Usage: (.*)/.PP\n.B \1/; t
    s/^([A-Z][^.]*:)$/.PP\n.I \1/; t
    s/^ {6,}/\\\&/; t
    s/^  ([^ ]+( [^ ]+)*) *(.*)/.TP\n\\fB\1\\fR\n\\\&\3/; s/\n\\&$//; t
    s/^A model is/.PP\n&/'
}

cat <<END
.TH GRAPHDIFF 1 "" "$("$graphdiff" --version)"
.SH NAME
graphdiff \- compare, describe and run TensorFlow, ONNX and TensorFlow Lite models
.SH DESCRIPTION
END
help_as_roff
for command in $("$graphdiff" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
  echo ".SH ${command^^}"
  help_as_roff "$command"
done
cat <<END
.SH SEE ALSO
The manual, in
.IR /usr/share/doc/graphdiff .
END
