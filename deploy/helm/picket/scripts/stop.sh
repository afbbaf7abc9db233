#!/bin/sh
# Before SIGTERM: a primary hands over to a replica, so that no acknowledged write is lost.
# shellcheck source=deploy/helm/picket/scripts/common.sh
. /etc/picket/config/common.sh

deadline=$(($(date +%s) + STOP_WAIT_S))
reply="no Picket names this pod as the primary"

# In the middle of a switchover the old primary follows port 0, and may yet be given its role back.
while node_says 127.0.0.1 'role:master|master_port:0'; do
    if [ "$(date +%s)" -ge "$deadline" ]; then
        echo "Stopping without a switchover: $reply" >&2
        exit 1
    fi
    for picket in $PICKETS; do
        [ "$(ask_picket "$picket" GET-MASTER-ADDR-BY-NAME "$GROUP" | head -n 1)" = "$SELF" ] || continue
        # Unlike FAILOVER, this is never forced when the Pickets have no majority.
        reply=$(ask_picket "$picket" SWITCHOVER "$GROUP")
        case $reply in '{'* | INPROG*) break ;; esac
    done
    sleep 0.2
done

# A replica that is writing its first append-only file after a full sync refuses SIGTERM, and does not try again.
while [ "$(date +%s)" -lt "$deadline" ] && node_says 127.0.0.1 'aof_rewrite_(in_progress|scheduled):1'; do
    sleep 0.2
done
