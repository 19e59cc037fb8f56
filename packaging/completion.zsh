#compdef graphdiff
# Completes graphdiff's commands, flags and choices from what --help says, and otherwise file names.
local program=$words[1] command=diff
local -a commands choices
commands=($($program --help | sed -n '/^Commands/,/^$/s/^  \([a-z]*\) .*/\1/p'))
(( CURRENT > 2 && $commands[(Ie)$words[2]] )) && command=$words[2]

if [[ $PREFIX == -* ]]; then
  choices=($($program $command --help | sed -nE 's/^  (-.,)?(--[a-z0-9-]+).*/\2/p'))
elif [[ $words[CURRENT-1] =~ '^--[a-z0-9-]+$' ]]; then
  choices=($($program $command --help |
    sed -nE "s/^  $words[CURRENT-1] ([A-Za-z_|-]+\|[A-Za-z_-]+).*/\1/p" | tr '|' ' '))
fi
(( CURRENT == 2 )) && compadd -a commands
if (( $#choices )); then compadd -a choices; else _files; fi
