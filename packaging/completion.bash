# shellcheck shell=bash
# Completes graphdiff's commands, flags and choices from what --help says, and otherwise file names.
_graphdiff() {
  local program=$1 word=$2 previous=$3 commands command=diff words=""
  commands=$("$program" --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p')
  if ((COMP_CWORD > 1)) && grep -qxF -e "${COMP_WORDS[1]}" <<<"$commands"; then command=${COMP_WORDS[1]}; fi

  if [[ $word == -* ]]; then
    words=$("$program" "$command" --help | sed -nE 's/^  (-.,)?(--[a-z0-9-]+).*/\2/p')
  elif [[ $previous =~ ^--[a-z0-9-]+$ ]]; then
    words=$("$program" "$command" --help | sed -nE "s/^  $previous ([A-Za-z_|-]+\|[A-Za-z_-]+).*/\1/p" | tr '|' ' ')
  fi
  mapfile -t COMPREPLY < <(
    compgen -W "$words" -- "$word"
    # A first word is a command or a model.
    if ((COMP_CWORD == 1)); then compgen -W "$commands" -f -- "$word"; fi
  )
}
complete -o default -o filenames -F _graphdiff graphdiff
