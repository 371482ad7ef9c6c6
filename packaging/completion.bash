# shellcheck shell=bash
# Completion for minesweeper(1), for bash-completion. The command itself knows the answers; see
# cli/complete.h.

_minesweeper() {
    # shellcheck disable=SC2034 # _init_completion sets them all
    local cur prev words cword
    _init_completion -n =:@ || return

    local answer command=$1
    __expand_tilde_by_ref command
    mapfile -t answer < <("$command" --complete "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
    local kind=${answer[0]-} settled=${answer[1]-}
    case $kind in
    program*)
        # COMP_WORDS is also split at = and :, so its numbers differ.
        local before offset=0
        printf -v before %s "${words[@]:0:${kind#* }}"
        while [[ $before ]] && ((offset < COMP_CWORD)); do
            before=${before#"${COMP_WORDS[offset++]}"}
        done
        _command_offset "$offset"
        ;;
    files)
        cur=${cur#"$settled"}
        _filedir
        ;;
    folders)
        cur=${cur#"$settled"}
        _filedir -d
        ;;
    words)
        # Readline replaces only $2, the end of the word.
        local word kept=${cur%"$2"}
        for word in "${answer[@]:2}"; do
            [[ $word != *[^[:alnum:]_.:@=-]* ]] || printf -v word %q "$word"
            word=$settled$word
            COMPREPLY+=("${word#"$kept"}")
        done
        [[ ${COMPREPLY[0]-} != *= ]] || compopt -o nospace
        ;;
    esac
} && complete -F _minesweeper minesweeper
