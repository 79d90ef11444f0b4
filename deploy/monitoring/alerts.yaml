# Alerts for the metrics of plugin/prometheus. docs/monitoring.md says what to do about each.
groups:
  - name: freshet
    rules:
      - alert: FreshetStalled
        expr: freshet_stalled{cause!="rollout"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.application }} is stalled by {{ $labels.cause }}: its log and console say where"

      # The new instances of a rolling upgrade may have to wait for the last old one.
      - alert: FreshetRolloutUnfinished
        expr: freshet_stalled{cause="rollout"} == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} has instances of two versions that cannot share tasks"

      # Set "for" above the time that a restore from nothing takes.
      - alert: FreshetNotRunning
        expr: freshet_state{state="running"} == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "An instance of {{ $labels.application }} is not processing all its tasks"

      # A lag that shrinks is a backlog being worked off.
      - alert: FreshetFallingBehind
        expr: >
          sum by (application) (freshet_input_lag_offsets) > 100000
          and sum by (application) (freshet_input_lag_offsets) > sum by (application) (freshet_input_lag_offsets offset 5m)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} has more input than it can process"

      # A series begins with its first drops, which increase() alone would miss.
      - alert: FreshetLosingRecords
        expr: >
          sum by (application, operator, site, reason, topic) (
            increase(freshet_operator_records_dropped_total{kept="false", reason=~"late|future|no-key|skipped|dead-letter"}[15m]) > 0
            or freshet_operator_records_dropped_total{kept="false", reason=~"late|future|no-key|skipped|dead-letter"}
              unless freshet_operator_records_dropped_total offset 15m
          )
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.operator }} at {{ $labels.site }} drops records of {{ $labels.topic }} as {{ $labels.reason }}"

      - alert: FreshetKeysMisplaced
        expr: freshet_keys_misplaced_total > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.application }} reads keys that are not on the partitions expected, so joins miss them"

      - alert: FreshetRebalancing
        expr: increase(freshet_rebalances_total[10m]) > 10
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "The group of {{ $labels.application }} does not settle"

      - alert: FreshetSlowCommits
        expr: histogram_quantile(0.9, rate(freshet_commit_duration_seconds_bucket[5m])) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Commits of {{ $labels.application }} take over 2.5 s"
