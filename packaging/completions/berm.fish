# Completion of berm for fish. berm itself knows the words; this file only asks it.

function __berm_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l answer (command berm __complete $words[2..] "$typed" 2>/dev/null)
    set -q answer[2]; and printf '%s\n' $answer[2..]

    set -l option (string match -r -- '^--[a-z-]+=' "$typed")
    set -l value (string replace -r -- '^--[a-z-]+=' '' "$typed")
    set -l found
    switch "$answer[1]"
        case files
            set found (complete -C "__berm_no_such_command $value")
        case folders
            set found (complete -C "__berm_no_such_command $value" | string match -- '*/')
        case programs
            set found (complete -C "$value")
    end
    set -q found[1]; and printf '%s\n' "$option"$found
end

complete -c berm -f -a '(__berm_complete)'
