#!/bin/sh
# Asks the Pickets whom to follow, and becomes the server.
# shellcheck source=deploy/helm/picket/scripts/common.sh
. /etc/picket/config/common.sh

# As process 1, a shell would otherwise ignore it.
trap 'exit 0' TERM

# Sets primary and known_replicas from the newest configuration. Fails unless a majority answers, which is sure to
# include one that voted in the last failover.
ask_whom_to_follow() {
    # shellcheck disable=SC2046
    set -- $(for picket in $PICKETS; do
        ask_picket "$picket" MASTER "$GROUP" | awk '
            NR % 2 { name = $0; next }
            { field[name] = $0 }
            END { if ("config-epoch" in field) print field["config-epoch"], field["num-slaves"], field["ip"] }' &
    done | sort -k1,1nr -k2,2nr)
    answers=$(($# / 3))
    [ $((answers * 2)) -gt "$(echo "$PICKETS" | wc -w)" ] && known_replicas=$2 primary=$3
}

has_files() {
    [ -e /data/appendonlydir ] || [ -e /data/appendonly.aof ] || [ -e /data/dump.rdb ]
}

a_replica_runs() {
    for node in $NODES; do
        [ "$node" != "$SELF" ] && node_says "$node" 'role:slave' && return 0
    done
    return 1
}

is_patient() {
    [ "$(date +%s)" -lt "$deadline" ]
}

# Prints why the server must not start yet, or nothing.
obstacle() {
    if [ "$primary" != "$SELF" ]; then
        # A replica that ran without its primary could be promoted, with older data than that is about to load.
        is_patient && ! node_says "$primary" 'loading:0' && echo "the primary, $primary"
    elif [ "$known_replicas" -eq 0 ]; then
        return
    elif ! has_files; then
        echo "a failover: this pod is the primary but its volume is empty, and it would wipe the replicas"
    elif is_patient && a_replica_runs; then
        echo "a failover: this pod was the primary, and a replica may hold writes that its files lack"
    fi
}

deadline='' told=''
while :; do
    if ask_whom_to_follow; then
        : "${deadline:=$(($(date +%s) + START_WAIT_S))}"
        reason=$(obstacle)
    else
        deadline='' reason="a majority of the Pickets to answer"
    fi
    [ -n "$reason" ] || break
    [ "$reason" = "$told" ] || echo "Waiting for $reason"
    told=$reason
    sleep 0.5
done

# The server rewrites its file at each change of role, so that is kept in memory with the password.
escaped=$(printf %s "$data_password" | od -An -v -tx1 | tr -d ' \n' | sed 's/../\\x&/g')
if [ -z "$escaped" ]; then
    echo "The Secret's data-password is empty" >&2
    exit 1
fi
{
    printf '%s\n' 'dir /data' 'appendonly yes' 'repl-backlog-size 64mb' "replica-announce-ip $SELF" \
        "requirepass \"$escaped\"" "masterauth \"$escaped\""
    [ "$primary" = "$SELF" ] || echo "replicaof $primary 6379"
    cat /etc/picket/config/extra.conf
} >/run/data/server.conf
echo "Starting; the primary is $primary"
exec "${cli%-cli}-server" /run/data/server.conf
