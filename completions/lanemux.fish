# fish completion for lanemux. `lanemux complete` supplies the candidates, and starts no hub.

function __lanemux_complete
    set -l words (commandline --current-process --cut-at-cursor --tokenize)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l candidates ($words[1] complete -- $words[2..] "$word" 2>/dev/null)
    if test "$candidates[1]" = :files
        set -l flag (string match --regex -- '^--[^=]*=' "$word")
        set -l path (string replace --regex -- '^--[^=]*=' '' "$word")
        string join -- \n "$flag"(__fish_complete_path "$path")
    else
        string join -- \n $candidates
    end
end

complete --command lanemux --no-files --arguments '(__lanemux_complete)'
