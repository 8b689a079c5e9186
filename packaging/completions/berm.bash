# Completion of berm for bash. berm itself knows the words; this file only asks it.
# shellcheck shell=bash

_berm() {
    local line=${COMP_LINE:0:COMP_POINT} words=() word adds kept i
    # bash splits words at = : and @, so join those that no space separates.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if ((i == 0)) || [[ $line == [[:space:]]* ]]; then
            words+=("")
            line=${line#"${line%%[![:space:]]*}"}
        fi
        ((i < COMP_CWORD)) || word=$line
        words[-1]+=$word
        line=${line#"$word"}
    done
    words[-1]=${words[-1]#[\"\']}
    kept=${words[-1]%"$2"} # readline replaces only $2

    COMPREPLY=()
    {
        read -r adds
        while IFS=$'\t' read -r word _; do
            COMPREPLY+=("${word#"$kept"}")
        done
    } < <(command berm __complete "${words[@]:1}" 2>/dev/null)

    case $adds in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    programs)
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -c -- "$2")
        ;;
    esac
}

complete -F _berm berm
