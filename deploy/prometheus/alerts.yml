# Load with rule_files, or use as the spec of a PrometheusRule.
# Where one Prometheus scrapes several installations, the namespace label keeps them apart.
groups:
  - name: usersync
    rules:
      # The specifications give this metric a name for each processor.
      - record: processor:usersync_lag_seconds:max
        expr: max by (namespace) (crm_identity_sync_lag_seconds)
        labels: {processor: crm}
      - record: processor:usersync_lag_seconds:max
        expr: max by (namespace) (identity_user_search_lag_seconds)
        labels: {processor: search}

      # One late event holds the gauge up for a minute, so both lag alerts wait for two.
      - alert: UsersyncNotFresh
        expr: processor:usersync_lag_seconds:max > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Changes take {{ $value | humanizeDuration }} to pass the {{ $labels.processor }} processor; the promise is one minute."
          remedy: >-
            Open the admin page. If no partition has lag, events reach Kafka late: check the producer and its clock.
            If lag grows, compare the write duration on the dashboard with its past, or add replicas, up to one a partition.

      - alert: UsersyncLagHigh
        expr: processor:usersync_lag_seconds:max > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.processor }} processor is {{ $value | humanizeDuration }} behind."
          remedy: >-
            Run `usersync doctor`, and read the cause of any paused partition on its owner's /healthz.
            Events wait in Kafka and are applied once the service is back. Expected during a replay.

      - alert: UsersyncPartitionStalled
        expr: |
          max by (namespace, processor, partition) (
            usersync_partition_lag
            and min_over_time(usersync_partition_lag[2m]) > 0
            and changes(usersync_partition_committed_offset[2m]) == 0
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} of {{ $labels.processor }} has {{ $value }} records waiting and commits nothing."
          remedy: >-
            `usersync status` names the owner. Its /healthz gives the cause if the partition is paused.
            If it gives none, keep that replica's log and restart it: nothing uncommitted is lost.

      # A code's series begins with its first letter, which increase() alone would miss.
      - alert: UsersyncDeadLetters
        expr: |
          sum by (namespace, processor, code) (
            (usersync_dead_letters_total unless usersync_dead_letters_total offset 15m)
            or increase(usersync_dead_letters_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.processor }} processor has written dead letters with {{ $labels.code }}."
          remedy: >-
            Read them with `usersync dlq list`. Correct the user in the identity service, or remove the cause and run
            `usersync dlq redrive`. The alert ends 15 minutes after the last letter, whether or not they were dealt with.

      - alert: UsersyncUsersWait
        expr: sum by (namespace, processor) (usersync_waiting_users) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} users wait for the sink of {{ $labels.processor }}, which refuses them or keeps their cards locked."
          remedy: >-
            `usersync dlq list` names each one with the cause. Remove it in the CRM, or correct the user in the identity service;
            they then arrive by themselves.

      - alert: UsersyncOpenTransaction
        expr: |
          max by (namespace, partition) (
            min_over_time(usersync_partition_undecided[2m]) > 0
            and changes(usersync_partition_committed_offset[2m]) == 0
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} stands behind a producer's open transaction, though its lag may be 0."
          remedy: End the transaction in the producer. If it outlasts transaction.timeout.ms, see `kafka-transactions.sh find-hanging`.

      - alert: UsersyncEventsNotUnderstood
        expr: max by (namespace, processor) (usersync_input_alarm) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.processor }} ignores events for their type, or they lack a field that they should have."
          remedy: >-
            `usersync doctor` and /healthz name the type or the field. Add it to the mapping file or roll the producer back,
            then run `usersync dlq redrive`.

      - alert: UsersyncDeadLetterFlood
        expr: max by (namespace, processor) (usersync_dead_letter_flood) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "At least 5% of the records that a replica of {{ $labels.processor }} reads become dead letters."
          remedy: >-
            Find the common code with `usersync dlq list`, and check the last release of the producer and the last change
            to the CRM's schema. Once that is mended, run `usersync dlq redrive`.

      - alert: UsersyncPhoneConflictBurst
        expr: sum by (namespace) (increase(crm_identity_sync_phone_conflicts_total[10m])) > 20
        labels: {severity: warning}
        annotations:
          summary: "About {{ $value | printf \"%.0f\" }} cards could not take their new phone in ten minutes."
          remedy: >-
            Run `usersync conflicts list`. Many in one tenant point to an import of duplicate cards, and many across tenants
            to the identity service. Each closes by itself once the other card frees the number.

      - alert: UsersyncRetentionGap
        expr: sum by (namespace, processor) (usersync_retention_gaps) > 0
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted records before the {{ $labels.processor }} processor read them."
          remedy: >-
            Raise the topic's retention. A pass has started by itself, and mends what was missed if the replicas
            have USERSYNC_IDENTITY_DSN; otherwise run `usersync verify --repair` where it is set. The alert stands for a day.

      - alert: UsersyncNotProvedRight
        expr: max by (namespace, processor) (usersync_healing_alarm) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Healing has left the {{ $labels.processor }} projection wrong, refuses to follow the source, or is overdue."
          remedy: >-
            /healthz and the admin page give the cause and the command. If the source and the stream disagree widely,
            check that USERSYNC_IDENTITY_DSN names the current primary before you force anything.

      - alert: UsersyncNotJoined
        expr: usersync_joined == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not joined the {{ $labels.processor }} group, or is still reading its table."
          remedy: >-
            Read that replica's /healthz, and run `usersync doctor` with its settings.
            If it says `recovering` after every restart, give it a state directory that lasts.

      # Remove the half for a processor that you do not run.
      - alert: UsersyncProcessorDown
        expr: |
          absent(usersync_joined{processor="crm"}) or absent(usersync_joined{processor="search"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No replica of the {{ $labels.processor }} processor is scraped, so its other alerts are silent."
          remedy: >-
            Check that the replicas run: one that exits at its start prints the cause and the next step.
            If they do, check that Prometheus scrapes their admin address, ready or not.

      - alert: UsersyncDrift
        expr: max by (namespace, projection, kind) (usersync_drift) > 0
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.projection }} projection differs from the source: {{ $value }} {{ $labels.kind }}."
          remedy: >-
            `usersync verify` gives examples and `usersync verify --repair` mends them. If drift comes back, look for
            dead letters, for another writer to the cards, and for changes that the identity service does not publish.

      # For `verify --every 1h`. The hour's wait lets a new process finish its first pass.
      - alert: UsersyncVerifyOverdue
        expr: |
          time() - max by (namespace) (usersync_verify_last_success_timestamp_seconds) > 2 * 3600
          or absent(usersync_verify_last_success_timestamp_seconds)
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "No verification has finished lately, so drift would go unseen."
          remedy: Check that `usersync verify --every 1h` runs and is scraped, and read its log for why a pass fails.
