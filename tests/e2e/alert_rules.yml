# For promtool test rules. Samples are a minute apart, and each check lists every alert that fires then.
rule_files: [../../deploy/monitoring/alerts.yml]
tests:
  - name: A primary is down when half of the supervisors say so, and not for one that is cut off
    interval: 1m
    input_series:
      - {series: 'picket_group_primary_up{job="p", instance="a", group="g"}', values: 0x20}
      - {series: 'picket_group_primary_up{job="p", instance="b", group="g"}', values: 1x4 0x4 1x10}
      - {series: 'picket_group_primary_up{job="p", instance="c", group="g"}', values: 1x20}
      - {series: 'picket_node_up{job="p", instance="a", group="g", node="n"}', values: 0x20}
      - {series: 'picket_node_up{job="p", instance="b", group="g", node="n"}', values: 1x4 0x4 1x10}
      - {series: 'picket_node_up{job="p", instance="c", group="g", node="n"}', values: 1x20}
    promql_expr_test:
      - expr: &firing count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketPrimaryDown", group="g"}'}
      - expr: *firing
        eval_time: 8m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketPrimaryDown", group="g"}'}
          - {value: 1, labels: '{alertname="PicketNodeDown", group="g"}'}
      - expr: *firing
        eval_time: 11m
        exp_samples: []

  - name: Slots are not served when half of the supervisors say so
    interval: 1m
    input_series:
      - {series: 'picket_cluster_uncovered_slots{job="p", instance="a", group="c"}', values: 16384x10}
      - {series: 'picket_cluster_uncovered_slots{job="p", instance="b", group="c"}', values: 0x4 1x5}
      - {series: 'picket_cluster_uncovered_slots{job="p", instance="c", group="c"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 4m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketSlotsUncovered", group="c"}'}

  - name: The majority is lost only when no supervisor has one
    interval: 1m
    input_series:
      - {series: 'picket_group_voters_usable{job="p", instance="a", group="g"}', values: 1x20}
      - {series: 'picket_group_voters_usable{job="p", instance="b", group="g"}', values: 2x4 1x15}
      - {series: 'picket_group_votes_needed{job="p", instance="a", group="g"}', values: 2x20}
      - {series: 'picket_group_votes_needed{job="p", instance="b", group="g"}', values: 2x20}
      - {series: 'picket_member_up{job="p", instance="a", member="m"}', values: 1x4 0x15}
      - {series: 'picket_member_up{job="p", instance="b", member="m"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketNoMajority", group="g"}'}
          - {value: 1, labels: '{alertname="PicketMemberDown"}'}

  - name: A failover is one alert for five minutes, and a supervisor that misses it is another
    interval: 1m
    input_series:
      - {series: 'picket_group_last_switch_timestamp_seconds{job="p", instance="a", group="g"}', values: _ _ 120x20}
      - {series: 'picket_group_last_switch_timestamp_seconds{job="p", instance="b", group="g"}', values: _ _ 120x20}
      - {series: 'picket_group_primary_info{job="p", instance="a", group="g", node="old"}', values: 1 1 stale}
      - {series: 'picket_group_primary_info{job="p", instance="a", group="g", node="new"}', values: _ _ 1x20}
      - {series: 'picket_group_primary_info{job="p", instance="b", group="g", node="old"}', values: 1x4 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 2m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketFailover", group="g"}'}
      - expr: *firing
        eval_time: 4m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketFailover", group="g"}'}
          - {value: 1, labels: '{alertname="PicketDisagreement", group="g"}'}
      - expr: *firing
        eval_time: 8m
        exp_samples: []

  - name: Counted events alert for a quarter of an hour, and one stall does not
    interval: 1m
    input_series:
      - {series: 'picket_events_total{job="p", instance="a", event="+diverged"}', values: 0 0 1x30}
      - {series: 'picket_events_total{job="p", instance="a", event="+salvage-failed"}', values: 0 0 1x30}
      - {series: 'picket_events_total{job="p", instance="a", event="+tilt"}', values: 0 0 3x30}
      - {series: 'picket_events_total{job="p", instance="b", event="+tilt"}', values: 0 0 1x30}
      - {series: 'picket_webhook_dropped_total{job="p", instance="a", webhook="w"}', values: 0 0 1x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketWritesSalvaged"}'}
          - {value: 1, labels: '{alertname="PicketWritesLost"}'}
          - {value: 1, labels: '{alertname="PicketStalls"}'}
          - {value: 1, labels: '{alertname="PicketWebhookDropped"}'}
      - expr: *firing
        eval_time: 20m
        exp_samples: []

  - name: What is wrong with a group must last
    interval: 1m
    input_series:
      - {series: 'picket_group_failover_obstacle{job="p", instance="a", group="g", obstacle="no-replica"}', values: 1x9 stale}
      - {series: 'picket_group_strangers{job="p", instance="a", group="g"}', values: 1x9 0x130}
      - {series: 'picket_group_restricted_nodes{job="p", instance="a", group="g"}', values: 1x9 0x130}
      - {series: 'picket_node_lag_bytes{job="p", instance="a", group="g", node="n"}', values: 20000000x9 500x130}
      - {series: 'picket_group_failover_obstacle{job="p", instance="a", group="h", obstacle="held"}', values: 1x140}
      - {series: 'picket_group_outside_preferred_zone{job="p", instance="a", group="h"}', values: 1x140}
    promql_expr_test:
      - expr: *firing
        eval_time: 0m
        exp_samples: []
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketNoUsableReplica", group="g"}'}
          - {value: 1, labels: '{alertname="PicketStranger", group="g"}'}
          - {value: 1, labels: '{alertname="PicketPromiseOff", group="g"}'}
          - {value: 1, labels: '{alertname="PicketReplicaLag", group="g"}'}
      - expr: *firing
        eval_time: 59m
        exp_samples: []
      - expr: *firing
        eval_time: 121m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketLongHold", group="h"}'}
          - {value: 1, labels: '{alertname="PicketOutsidePreferredZone", group="h"}'}

  - name: A supervisor's own troubles, and no other program's
    interval: 1m
    input_series:
      - {series: 'up{job="p", instance="a"}', values: 1 0x9 1x9}
      - {series: 'picket_groups{job="p", instance="a"}', values: 0 stale}
      - {series: 'up{job="p", instance="other"}', values: 0x20}
      - {series: 'picket_cannot_save{job="p", instance="b"}', values: 0 1x9 0x9}
      - {series: 'picket_webhook_failing{job="p", instance="b", webhook="w"}', values: 0 1x9 0x9}
      - {series: 'picket_certificate_expiry_timestamp_seconds{job="p", instance="b"}', values: 604900x10 9000000x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 1m
        exp_samples: []
      - expr: *firing
        eval_time: 7m
        exp_samples:
          - {value: 1, labels: '{alertname="PicketNotScraped"}'}
          - {value: 1, labels: '{alertname="PicketCannotSave"}'}
          - {value: 1, labels: '{alertname="PicketWebhookFailing"}'}
          - {value: 1, labels: '{alertname="PicketCertificateExpiry"}'}
      - expr: *firing
        eval_time: 12m
        exp_samples: []
