# Prometheus rules for Picket. Scrape each fleet as one job: its supervisors' views are joined by that label.
groups:
  - name: picket
    rules:
      - alert: PicketPrimaryDown
        expr: avg by (job, group) (picket_group_primary_up) <= 0.5
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The primary of {{ $labels.group }} is down and has not been replaced. picketctl explain says why."
      - alert: PicketNoMajority
        expr: max by (job, group) (picket_group_voters_usable - picket_group_votes_needed) < 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Too few supervisors can vote for {{ $labels.group }} to fail over."
      - alert: PicketSlotsUncovered
        expr: avg by (job, group) (picket_cluster_uncovered_slots > bool 0) >= 0.5
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "The cluster {{ $labels.group }} does not serve all its slots. picketctl explain says why."
      - alert: PicketDisagreement
        expr: count by (job, group) (count by (job, group, node) (picket_group_primary_info)) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Supervisors name different primaries for {{ $labels.group }}."
      - alert: PicketWritesLost
        expr: increase(picket_events_total{event="+salvage-failed"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} could not keep a deposed primary's writes. See picketctl history."
      - alert: PicketWritesSalvaged
        expr: increase(picket_events_total{event="+diverged"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} saved a deposed primary's writes to a file. See picketctl salvage."
      - alert: PicketFailover
        expr: time() - max by (job, group) (picket_group_last_switch_timestamp_seconds) < 300
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.group }} has a new primary."
      - alert: PicketNoUsableReplica
        expr: max by (job, group) (picket_group_failover_obstacle{obstacle="no-replica"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has no replica that could be promoted."
      - alert: PicketLongHold
        expr: max by (job, group) (picket_group_failover_obstacle{obstacle="held"}) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has been held for two hours, and will not fail over."
      - alert: PicketOutsidePreferredZone
        expr: max by (job, group) (picket_group_outside_preferred_zone) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The primary of {{ $labels.group }} is outside its preferred zone. picketctl failback moves it."
      - alert: PicketNodeDown
        expr: avg by (job, group, node) (picket_node_up) <= 0.5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Node {{ $labels.node }} of {{ $labels.group }} is down."
      - alert: PicketReplicaLag
        expr: min by (job, group, node) (picket_node_lag_bytes) > 16 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Replica {{ $labels.node }} of {{ $labels.group }} is {{ $value | humanize1024 }}B behind."
      - alert: PicketStranger
        expr: max by (job, group) (picket_group_strangers) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Another application's server has the address of a node of {{ $labels.group }}."
      - alert: PicketPromiseOff
        expr: max by (job, group) (picket_group_restricted_nodes) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A node of {{ $labels.group }} forbids a command that a guarantee needs. See picketctl doctor."
      - alert: PicketMemberDown
        expr: min by (job, member) (picket_member_up) == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A supervisor cannot reach the one at {{ $labels.member }}."
      - alert: PicketNotScraped
        expr: up == 0 and on (job, instance) last_over_time(picket_groups[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} no longer answers Prometheus."
      - alert: PicketCannotSave
        expr: picket_cannot_save > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot save its state, so it grants no vote."
      - alert: PicketStalls
        expr: increase(picket_events_total{event="+tilt"}[15m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps stalling. Its host may lack processor time or memory."
      - alert: PicketCertificateExpiry
        expr: picket_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.instance }} expires within a week. Replace it and send SIGHUP."
      - alert: PicketWebhookFailing
        expr: max by (job, webhook) (picket_webhook_failing) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Webhook {{ $labels.webhook }} is failing. picketctl webhooks shows the error."
      - alert: PicketWebhookDropped
        expr: sum by (job, webhook) (increase(picket_webhook_dropped_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Webhook {{ $labels.webhook }} dropped messages. The log names them."
