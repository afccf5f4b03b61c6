# Prometheus alert rules for Lakeward. docs/operations.md says what to do for each,
# under the heading that `runbook` names. LakewardDown needs "lakeward" in the job's name.
groups:
  - name: lakeward-tables
    rules:
      - alert: LakewardTableParked
        expr: lakeward_table_state{state="parked"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Table {{ $labels.table }} is parked, and takes no rows until someone acts."
          runbook: docs/operations.md#lakewardtableparked
      - alert: LakewardTableRetrying
        expr: lakeward_table_state{state="retrying"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} cannot be written, and is being retried."
          runbook: docs/operations.md#lakewardtableretrying
      - alert: LakewardTablePaused
        expr: lakeward_table_state{state="paused"} == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} has been paused for an hour."
          runbook: docs/operations.md#lakewardtablepaused
      - alert: LakewardCommitsLate
        expr: |
          lakeward_pending_age_seconds > 300 + 2 * lakeward_commit_interval_seconds
          unless ignoring (state) lakeward_table_state{state=~"parked|paused"}
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Table {{ $labels.table }} has records that have waited for {{ $value | humanizeDuration }}."
          runbook: docs/operations.md#lakewardcommitslate
      - alert: LakewardRecordsRejected
        expr: rate(lakeward_records_rejected_total[10m]) > 0.01 * rate(lakeward_rows_committed_total[10m])
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} rejects over 1% of its records."
          runbook: docs/operations.md#lakewardrecordsrejected
      - alert: LakewardValuesRescued
        expr: rate(lakeward_rows_rescued_total[10m]) > 0.01 * rate(lakeward_rows_committed_total[10m])
        for: 30m
        labels: {severity: info}
        annotations:
          summary: "Table {{ $labels.table }} has values in _rescued in over 1% of its new rows."
          runbook: docs/operations.md#lakewardvaluesrescued
      - alert: LakewardUpkeepFailing
        expr: increase(lakeward_upkeep_failures_total[30m]) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} has not been compacted or cleaned up for an hour."
          runbook: docs/operations.md#lakewardupkeepfailing
      - alert: LakewardCatalogEntryFailing
        expr: lakeward_catalog_entry_failing == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} has no correct entry in the catalog."
          runbook: docs/operations.md#lakewardcatalogentryfailing
  - name: lakeward-producers
    rules:
      - alert: LakewardProducersHeldBack
        expr: sum without (table) (rate(lakeward_batches_refused_total{reason=~"memory|topic_quota|wal_budget|disk_full|wal_congested|unjudged|key_limit|producer_limit|home_limit"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} turns producers away for {{ $labels.reason }}."
          runbook: docs/operations.md#lakewardproducersheldback
      - alert: LakewardBatchesRefused
        expr: rate(lakeward_batches_refused_total{reason!~"memory|topic_quota|wal_budget|disk_full|wal_congested|unjudged|key_limit|producer_limit|home_limit|rate_limit|withheld"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing batches as {{ $labels.reason }}."
          runbook: docs/operations.md#lakewardbatchesrefused
      - alert: LakewardAcknowledgementsSlow
        expr: histogram_quantile(0.99, rate(lakeward_wal_sync_seconds_bucket[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes {{ $value | humanizeDuration }} over its slowest 1% of requests."
          runbook: docs/operations.md#lakewardacknowledgementsslow
  - name: lakeward-budgets
    rules:
      - alert: LakewardQuotaFilling
        expr: lakeward_wal_backlog_bytes / lakeward_wal_quota_bytes > 0.7
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Table {{ $labels.table }} has used {{ $value | humanizePercentage }} of its quota."
          runbook: docs/operations.md#lakewardquotafilling
      - alert: LakewardWALFilling
        expr: sum without (table) (lakeward_wal_backlog_bytes) / lakeward_wal_budget_bytes > 0.7
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has used {{ $value | humanizePercentage }} of its budget for all backlogs."
          runbook: docs/operations.md#lakewardwalfilling
      - alert: LakewardDiskFilling
        expr: |
          lakeward_wal_disk_free_bytes < 2 * lakeward_wal_disk_reserve_bytes
          or predict_linear(lakeward_wal_disk_free_bytes[30m], 3600) < lakeward_wal_disk_reserve_bytes
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "The disk of {{ $labels.instance }} is nearly full, or will be within an hour."
          runbook: docs/operations.md#lakewarddiskfilling
      - alert: LakewardMemoryHigh
        expr: process_resident_memory_bytes > 1.2 * lakeward_memory_budget_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 1.2 times its memory budget."
          runbook: docs/operations.md#lakewardmemoryhigh
      - alert: LakewardLimitNear
        expr: |
          label_replace(lakeward_kafka_connections / lakeward_kafka_connections_limit, "limit", "kafka_connections", "", "") > 0.9
          or label_replace(lakeward_grpc_connections / lakeward_grpc_connections_limit, "limit", "grpc_connections", "", "") > 0.9
          or label_replace(lakeward_mqtt_connections / lakeward_mqtt_connections_limit, "limit", "mqtt_connections", "", "") > 0.9
          or label_replace(lakeward_topics / lakeward_topics_limit, "limit", "topics", "", "") > 0.9
          or label_replace(lakeward_idempotency_keys / lakeward_idempotency_keys_limit, "limit", "idempotency_keys", "", "") > 0.9
          or label_replace(lakeward_group_memory_bytes / lakeward_group_memory_limit_bytes, "limit", "group_memory", "", "") > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its limit on {{ $labels.limit }}."
          runbook: docs/operations.md#lakewardlimitnear
  - name: lakeward-nodes
    rules:
      - alert: LakewardDown
        expr: up{job=~".*lakeward.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          runbook: docs/operations.md#lakewarddown
      - alert: LakewardNotReady
        expr: lakeward_ready == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} runs, but is not ready."
          runbook: docs/operations.md#lakewardnotready
      - alert: LakewardRestarting
        expr: |
          changes(process_start_time_seconds[30m]) > 2
          and ignoring (version, goversion) lakeward_build_info
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour."
          runbook: docs/operations.md#lakewardrestarting
      - alert: LakewardCertificateExpiring
        expr: lakeward_tls_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}."
          runbook: docs/operations.md#lakewardcertificateexpiring
      - alert: LakewardReloadFailing
        expr: lakeward_reload_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load its {{ $labels.subject }}, and keeps what it had."
          runbook: docs/operations.md#lakewardreloadfailing
      - alert: LakewardLanesOrphaned
        expr: lakeward_cluster_lanes_orphaned > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} sees lanes with records that no node commits."
          runbook: docs/operations.md#lakewardlanesorphaned
      - alert: LakewardLaneLost
        expr: increase(lakeward_cluster_joins_total[30m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps losing its lane."
          runbook: docs/operations.md#lakewardlanelost
