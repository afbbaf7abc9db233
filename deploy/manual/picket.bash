# shellcheck shell=bash
_picket() {
    [[ $2 != -* ]] || mapfile -t COMPREPLY < <(compgen -W "@PICKET_OPTIONS@" -- "$2")
}
complete -o default -F _picket picket
