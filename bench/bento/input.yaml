http:
  enabled: false
logger:
  level: WARN
input:
  kafka_franz:
    seed_brokers: [{{range .Brokers}}"{{.}}", {{end}}]
    topics: ["{{.Topic}}"]
    consumer_group: "{{.Group}}"
    auto_offset_reset: earliest
    # The clock stops at the last commit, which the default of 5s would delay.
    commit_period: 100ms
    fetch_max_wait: 100ms
    # Never reached, so no partition is paused: max_in_flight is the only brake.
    checkpoint_limit: 1000000
    batching:
      count: {{.Batch}}
      period: 100ms
