# shellcheck shell=bash
_picketctl() {
    local word command='' choices='' commands="@COMMANDS@" command_options="@COMMAND_OPTIONS@"
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        [[ -z $command && " $commands " == *" $word "* ]] && command=$word
    done
    if [[ $2 == -* ]]; then
        choices="@COMMON_OPTIONS@"
        for word in $command_options; do
            [[ $word == "$command":* ]] && choices+=" ${word#*:}"
        done
    elif [[ -z $command ]]; then
        choices=$commands
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$2")
}
complete -o default -F _picketctl picketctl
