# bash completion for lanemux. `lanemux complete` supplies the candidates, and starts no hub.

_lanemux() {
    local words=("${COMP_WORDS[@]:1:COMP_CWORD}") candidate
    # Just after `--flag=`, bash takes the `=` for the word being completed.
    [[ ${COMP_WORDS[COMP_CWORD]} == "=" ]] && words+=("")
    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        if [[ $candidate == :files ]]; then
            compopt -o default 2>/dev/null
        else
            COMPREPLY+=("$candidate")
        fi
    done < <("${1/#\~/$HOME}" complete -- "${words[@]}" 2>/dev/null)
}

complete -F _lanemux lanemux
