# shellcheck shell=bash
# Completion for tarry. Commands and flags come from its own help, so they are never stale.

_tarry() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} commands choices typed
    local program=${1/#\~/$HOME}
    commands=$("$program" --help | sed -n 's/^tarry \([a-z]*\).*/\1/p' | sort -u)
    choices="$commands --config --help --version"
    for typed in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if grep -qxF -- "$typed" <<<"$commands"; then
            choices="--config --help $("$program" help "$typed" | grep -o -- '--[a-z-]*' | sort -u)"
            break
        fi
    done
    case $before in
    -c | --config | --devices | --settings | --ca | --cert | --password-file)
        compopt -o default
        choices=
        ;;
    --priority) choices="high normal low" ;;
    -d | -k | -H | --delay | --at | --key | --id | --*type | --header | --expire | --count) choices= ;;
    --batch | --content-encoding | --remember | --timeout | --wait) choices= ;;
    --since | --silent | --operator) choices= ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -F _tarry tarry
