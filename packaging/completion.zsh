#compdef minesweeper
# Completion for minesweeper(1). The command itself knows the answers; see cli/complete.h.

local -a answer expl
answer=("${(@f)$(${(Q)${~words[1]}} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
compset -p ${#answer[2]}
case $answer[1] in
program*)
    compset -n $((${answer[1]#* } + 1))
    _normal
    ;;
files) _files ;;
folders) _files -/ ;;
words)
    local -a found=(${answer[3,-1]})
    _description values expl value
    if [[ $found[1] == *= ]]; then
        compadd "$expl[@]" -S '' -a found
    else
        compadd "$expl[@]" -a found
    fi
    ;;
*) return 1 ;;
esac
