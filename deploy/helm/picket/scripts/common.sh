#!/bin/sh
# What the data pod's scripts share. They need only a POSIX shell and the usual tools, so Alpine images work too.
set -u
cli=$(command -v valkey-cli || command -v redis-cli)

# As Picket reads the file: with no byte-order mark and no line end.
password() {
    sed "1s/^$(printf '\357\273\277')//" "/etc/picket/passwords/$1-password" | tr -d '\r\n'
}
data_password=$(password data)
picket_password=$(password picket)

ask_picket() {
    host=$1
    shift
    REDISCLI_AUTH=$picket_password timeout 3 "$cli" -h "$host" -p 26379 SENTINEL "$@" 2>&1
}

# Whether the node's INFO has a line that matches. False if it does not answer.
node_says() {
    REDISCLI_AUTH=$data_password timeout 3 "$cli" -h "$1" INFO 2>/dev/null | tr -d '\r' | grep -Eqx "$2"
}
