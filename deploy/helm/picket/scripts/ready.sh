#!/bin/sh
# Ready once it has loaded its data and, as a replica, is in sync. A rolling update waits for that.
# shellcheck source=deploy/helm/picket/scripts/common.sh
. /etc/picket/config/common.sh

node_says 127.0.0.1 'loading:0' && node_says 127.0.0.1 'role:master|master_link_status:up'
