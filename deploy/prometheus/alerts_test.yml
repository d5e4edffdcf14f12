# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: lag warns past one minute and pages past five, by the slowest replica
    interval: 1m
    input_series:
      - series: crm_identity_sync_lag_seconds{instance="a"}
        values: 0+60x10 0x5
      - series: crm_identity_sync_lag_seconds{instance="b"}
        values: 0x16
      - series: identity_user_search_lag_seconds{instance="a"}
        values: 0x3 90x12
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncNotFresh", alertstate="firing"})
        eval_time: 3m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncNotFresh", alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{processor="crm"}', value: 1}, {labels: '{processor="search"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncLagHigh", alertstate="firing"})
        eval_time: 7m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncLagHigh", alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{processor="crm"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncLagHigh", alertstate="firing"})
        eval_time: 12m
        exp_samples: []

  - name: one late event is no alert
    interval: 1m
    input_series:
      - series: crm_identity_sync_lag_seconds
        values: 0 900 900 0 0
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncNotFresh", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncLagHigh", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncLagHigh", alertstate="firing"})
        eval_time: 3m
        exp_samples: []

  - name: a partition with lag and no commit is stalled, once for all replicas; a slow or an idle one is not
    interval: 1m
    input_series:
      - series: usersync_partition_lag{processor="crm", partition="0", instance="a"}
        values: 0 5+5x9
      - series: usersync_partition_committed_offset{processor="crm", partition="0", instance="a"}
        values: 7x10
      - series: usersync_partition_lag{processor="crm", partition="0", instance="b"}
        values: 0 5+5x9
      - series: usersync_partition_committed_offset{processor="crm", partition="0", instance="b"}
        values: 7x10
      - series: usersync_partition_lag{processor="crm", partition="1", instance="a"}
        values: 500x10
      - series: usersync_partition_committed_offset{processor="crm", partition="1", instance="a"}
        values: 0+10x10
      - series: usersync_partition_lag{processor="crm", partition="2", instance="a"}
        values: 0x10
      - series: usersync_partition_committed_offset{processor="crm", partition="2", instance="a"}
        values: 7x10
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncPartitionStalled", alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncPartitionStalled", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{processor="crm", partition="0"}', value: 1}]

  - name: the first dead letter of a code alerts, and so does a later one
    interval: 1m
    input_series:
      - series: usersync_dead_letters_total{processor="crm", code="INVALID_PHONE"}
        values: _x5 1x30 2x30
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDeadLetters", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDeadLetters", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{processor="crm", code="INVALID_PHONE"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDeadLetters", alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDeadLetters", alertstate="firing"})
        eval_time: 37m
        exp_samples: [{labels: '{processor="crm", code="INVALID_PHONE"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDeadLetters", alertstate="firing"})
        eval_time: 55m
        exp_samples: []

  - name: events that one replica does not understand alert at once
    interval: 1m
    input_series:
      - series: usersync_input_alarm{processor="crm", instance="a"}
        values: 0 0 1
      - series: usersync_input_alarm{processor="crm", instance="b"}
        values: 0x2
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncEventsNotUnderstood", alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncEventsNotUnderstood", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{processor="crm"}', value: 1}]

  - name: healing that one replica finds wanting alerts
    interval: 1m
    input_series:
      - series: usersync_healing_alarm{processor="search", instance="a"}
        values: 0 0 1x3
      - series: usersync_healing_alarm{processor="search", instance="b"}
        values: 0x5
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncNotProvedRight", alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncNotProvedRight", alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{processor="search"}', value: 1}]

  - name: users who wait for long alert, and a brief lock does not
    interval: 1m
    input_series:
      - series: usersync_waiting_users{processor="crm", instance="a"}
        values: 1 1 0 2x12
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncUsersWait", alertstate="firing"})
        eval_time: 11m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncUsersWait", alertstate="firing"})
        eval_time: 14m
        exp_samples: [{labels: '{processor="crm"}', value: 1}]

  - name: a transaction that stays open alerts, and a succession of short ones does not
    interval: 30s
    input_series:
      - series: usersync_partition_undecided{processor="crm", partition="0"}
        values: 5x12
      - series: usersync_partition_committed_offset{processor="crm", partition="0"}
        values: 7x12
      - series: usersync_partition_undecided{processor="crm", partition="1"}
        values: 5x12
      - series: usersync_partition_committed_offset{processor="crm", partition="1"}
        values: 0+9x12
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncOpenTransaction", alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{partition="0"}', value: 1}]

  - name: a flood on one replica alerts
    interval: 1m
    input_series:
      - series: usersync_dead_letter_flood{processor="search", instance="a"}
        values: 0 0 1x3
      - series: usersync_dead_letter_flood{processor="search", instance="b"}
        values: 0x5
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDeadLetterFlood", alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDeadLetterFlood", alertstate="firing"})
        eval_time: 4m
        exp_samples: [{labels: '{processor="search"}', value: 1}]

  - name: conflicts alert in a burst across replicas, and not in a trickle
    interval: 1m
    input_series:
      - series: crm_identity_sync_phone_conflicts_total{instance="a"}
        values: 0+1x20 30x20
      - series: crm_identity_sync_phone_conflicts_total{instance="b"}
        values: 0x20 10x20
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncPhoneConflictBurst", alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncPhoneConflictBurst", alertstate="firing"})
        eval_time: 22m
        exp_samples: [{labels: '{}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncPhoneConflictBurst", alertstate="firing"})
        eval_time: 35m
        exp_samples: []

  - name: a retention gap alerts at once, for its own installation
    interval: 1m
    input_series:
      - series: usersync_retention_gaps{processor="crm", namespace="live"}
        values: 0 0 2
      - series: usersync_retention_gaps{processor="crm", namespace="test"}
        values: 0 0 0
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncRetentionGap", alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncRetentionGap", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{processor="crm", namespace="live"}', value: 1}]

  - name: a replica that stays out of its group alerts, and a rebalance does not
    interval: 1m
    input_series:
      - series: usersync_joined{processor="crm", instance="a"}
        values: 0x10
      - series: usersync_joined{processor="crm", instance="b"}
        values: 1x4 0 0 1x3
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncNotJoined", alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncNotJoined", alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{processor="crm", instance="a"}', value: 1}]

  - name: a processor with no replica alerts
    interval: 1m
    input_series:
      - series: usersync_joined{processor="crm"}
        values: 1x20
      - series: usersync_joined{processor="search"}
        values: 1x5 stale
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncProcessorDown", alertstate="firing"})
        eval_time: 8m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncProcessorDown", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{processor="search"}', value: 1}]

  - name: drift alerts until a pass finds none
    interval: 1m
    input_series:
      - series: usersync_drift{projection="index", kind="missing"}
        values: 0 3 3 0
      - series: usersync_drift{projection="cards", kind="stale"}
        values: 0x3
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDrift", alertstate="firing"})
        eval_time: 0m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDrift", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{projection="index", kind="missing"}', value: 1}]
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncDrift", alertstate="firing"})
        eval_time: 3m
        exp_samples: []

  - name: verification that has stopped succeeding is overdue
    interval: 1m
    input_series:
      - series: usersync_verify_last_success_timestamp_seconds
        values: 0x59 3600x300
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncVerifyOverdue", alertstate="firing"})
        eval_time: 3h30m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncVerifyOverdue", alertstate="firing"})
        eval_time: 4h5m
        exp_samples: [{labels: '{}', value: 1}]

  - name: verification that never ran is overdue
    interval: 1m
    input_series:
      - series: usersync_joined{processor="crm"}
        values: 1x70
    promql_expr_test:
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncVerifyOverdue", alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count without (alertname, alertstate, severity) (ALERTS{alertname="UsersyncVerifyOverdue", alertstate="firing"})
        eval_time: 65m
        exp_samples: [{labels: '{}', value: 1}]
