# Prometheus rules, for one scrape job per cluster. docs/operations.md says what to do about each.
groups:
  - name: keelson
    rules:
      - alert: KeelsonNodeDown
        expr: up{job="keelson"} == 0
        for: 2m
        labels: { severity: warning }
        annotations: { summary: 'Prometheus cannot scrape {{ $labels.instance }}.' }
      - alert: KeelsonNoController
        # With no quorum, a node cannot tell who may scrape it, and so answers nobody.
        expr: max by (job) (keelson_has_controller) == 0 or max by (job) (up{job="keelson"}) == 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: 'No node reports a leader of the quorum.' }
      - alert: KeelsonPartitionsOffline
        expr: max by (job) (keelson_offline_partitions) > 0
        for: 30s
        labels: { severity: critical }
        annotations: { summary: '{{ $value }} partitions have no leader.' }
      - alert: KeelsonWritesRefused
        expr: max by (job) (keelson_under_min_isr_partitions) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          { summary: '{{ $value }} partitions have too few in-sync replicas to take writes.' }
      - alert: KeelsonUnderReplicated
        expr: max by (job) (keelson_under_replicated_partitions) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: '{{ $value }} partitions have a replica that is not in sync.' }
      - alert: KeelsonDamageUnrepaired
        expr: keelson_damaged_replicas > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          { summary: '{{ $labels.instance }} has damage that no other replica has repaired.' }
      - alert: KeelsonDiskFilling
        expr: keelson_disk_free_bytes / keelson_disk_size_bytes < 0.15
        for: 5m
        labels: { severity: warning }
        annotations: { summary: '{{ $labels.instance }} has under 15% of its disk left.' }
      - alert: KeelsonSlowSyncs
        expr: histogram_quantile(0.99, rate(keelson_sync_seconds_bucket[5m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations: { summary: 'Syncs on {{ $labels.instance }} take over 100 ms.' }
      - alert: KeelsonEventLoopBusy
        expr: histogram_quantile(0.99, rate(keelson_event_loop_delay_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations: { summary: '{{ $labels.instance }} is short of CPU.' }
      - alert: KeelsonFrequentElections
        expr: sum by (job) (increase(keelson_elections_total[15m])) > 5
        for: 1m
        labels: { severity: warning }
        annotations: { summary: 'The quorum keeps changing its leader.' }
      - alert: KeelsonTransactionOpen
        expr: keelson_oldest_transaction_seconds > 300
        for: 1m
        labels: { severity: warning }
        annotations: { summary: 'A transaction has held readers back for over five minutes.' }
      - alert: KeelsonGroupFallingBehind
        expr: max by (job, group) (keelson_group_lag_offsets) > 10000 and max by (job, group) (deriv(keelson_group_lag_offsets[10m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations: { summary: 'Group {{ $labels.group }} is falling behind.' }
