# For `promtool test rules`. In each test, the instance "bad" must set off the alert, but
# not too soon, and the instance "good" comes close and must not.
rule_files: [../alerts.yaml]
evaluation_interval: 1m
tests:
  - name: LakewardTableParked
    interval: 1m
    input_series:
      - {series: 'lakeward_table_state{job="lakeward",instance="bad",table="t",state="parked"}', values: 1x200}
      - {series: 'lakeward_table_state{job="lakeward",instance="good",table="t",state="parked"}', values: 1 stale}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, instance) (ALERTS{alertstate="firing"})', eval_time: 0m}
      - {expr: *firing, eval_time: 2m, exp_samples: [{labels: '{alertname="LakewardTableParked",instance="bad"}', value: 1}]}
  - name: LakewardTableRetrying
    interval: 1m
    input_series:
      - {series: 'lakeward_table_state{job="lakeward",instance="bad",table="t",state="retrying"}', values: 1x200}
      - {series: 'lakeward_table_state{job="lakeward",instance="good",table="t",state="retrying"}', values: 1x3 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="LakewardTableRetrying",instance="bad"}', value: 1}]}
  - name: LakewardTablePaused
    interval: 1m
    input_series:
      - {series: 'lakeward_table_state{job="lakeward",instance="bad",table="t",state="paused"}', values: 1x200}
      - {series: 'lakeward_table_state{job="lakeward",instance="good",table="t",state="paused"}', values: 1x50 stale}
    promql_expr_test:
      - {expr: *firing, eval_time: 59m}
      - {expr: *firing, eval_time: 61m, exp_samples: [{labels: '{alertname="LakewardTablePaused",instance="bad"}', value: 1}]}
  - name: LakewardCommitsLate
    interval: 1m
    input_series:
      - {series: 'lakeward_pending_age_seconds{job="lakeward",instance="bad",table="t"}', values: 0+60x200}
      - {series: 'lakeward_commit_interval_seconds{job="lakeward",instance="bad",table="t"}', values: 1x200}
      - {series: 'lakeward_pending_age_seconds{job="lakeward",instance="good",table="t"}', values: 0+60x200}
      - {series: 'lakeward_commit_interval_seconds{job="lakeward",instance="good",table="t"}', values: 3600x200}
      - {series: 'lakeward_pending_age_seconds{job="lakeward",instance="good",table="p"}', values: 0+60x200}
      - {series: 'lakeward_commit_interval_seconds{job="lakeward",instance="good",table="p"}', values: 1x200}
      - {series: 'lakeward_table_state{job="lakeward",instance="good",table="p",state="paused"}', values: 1x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 12m, exp_samples: [{labels: '{alertname="LakewardCommitsLate",instance="bad"}', value: 1}]}
  - name: LakewardRecordsRejected
    interval: 1m
    input_series:
      - {series: 'lakeward_records_rejected_total{job="lakeward",instance="bad",table="t"}', values: 0+20x200}
      - {series: 'lakeward_rows_committed_total{job="lakeward",instance="bad",table="t"}', values: 0+1000x200}
      - {series: 'lakeward_records_rejected_total{job="lakeward",instance="good",table="t"}', values: 0+5x200}
      - {series: 'lakeward_rows_committed_total{job="lakeward",instance="good",table="t"}', values: 0+1000x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 15m}
      - {expr: *firing, eval_time: 20m, exp_samples: [{labels: '{alertname="LakewardRecordsRejected",instance="bad"}', value: 1}]}
  - name: LakewardValuesRescued
    interval: 1m
    input_series:
      - {series: 'lakeward_rows_rescued_total{job="lakeward",instance="bad",table="t"}', values: 0+20x200}
      - {series: 'lakeward_rows_committed_total{job="lakeward",instance="bad",table="t"}', values: 0+1000x200}
      - {series: 'lakeward_rows_rescued_total{job="lakeward",instance="good",table="t"}', values: 0+5x200}
      - {series: 'lakeward_rows_committed_total{job="lakeward",instance="good",table="t"}', values: 0+1000x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m}
      - {expr: *firing, eval_time: 35m, exp_samples: [{labels: '{alertname="LakewardValuesRescued",instance="bad"}', value: 1}]}
  - name: LakewardUpkeepFailing
    interval: 1m
    input_series:
      - {series: 'lakeward_upkeep_failures_total{job="lakeward",instance="bad",table="t"}', values: 0+0.1x200}
      - {series: 'lakeward_upkeep_failures_total{job="lakeward",instance="good",table="t"}', values: 0 5x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 60m}
      - {expr: *firing, eval_time: 65m, exp_samples: [{labels: '{alertname="LakewardUpkeepFailing",instance="bad"}', value: 1}]}
  - name: LakewardCatalogEntryFailing
    interval: 1m
    input_series:
      - {series: 'lakeward_catalog_entry_failing{job="lakeward",instance="bad",table="t"}', values: 1x200}
      - {series: 'lakeward_catalog_entry_failing{job="lakeward",instance="good",table="t"}', values: 1x5 0x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="LakewardCatalogEntryFailing",instance="bad"}', value: 1}]}
  - name: LakewardProducersHeldBack
    interval: 1m
    input_series:
      - {series: 'lakeward_batches_refused_total{job="lakeward",instance="bad",table="t",reason="topic_quota"}', values: 0+1x200}
      - {series: 'lakeward_batches_refused_total{job="lakeward",instance="good",table="t",reason="topic_quota"}', values: 0 9x200}
      - {series: 'lakeward_batches_refused_total{job="lakeward",instance="good",table="t",reason="moving"}', values: 0+1x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 5m}
      - {expr: *firing, eval_time: 7m, exp_samples: [{labels: '{alertname="LakewardProducersHeldBack",instance="bad"}', value: 1}]}
  - name: LakewardBatchesRefused
    interval: 1m
    input_series:
      - {series: 'lakeward_batches_refused_total{job="lakeward",instance="bad",table="t",reason="too_large"}', values: 0+1x200}
      - {series: 'lakeward_batches_refused_total{job="lakeward",instance="good",table="t",reason="too_large"}', values: 0 9x200}
      - {series: 'lakeward_batches_refused_total{job="lakeward",instance="good",table="t",reason="rate_limit"}', values: 0+1x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 12m, exp_samples: [{labels: '{alertname="LakewardBatchesRefused",instance="bad"}', value: 1}]}
  - name: LakewardAcknowledgementsSlow
    interval: 1m
    input_series:
      - {series: 'lakeward_wal_sync_seconds_bucket{job="lakeward",instance="bad",le="0.512"}', values: 0+900x200}
      - {series: 'lakeward_wal_sync_seconds_bucket{job="lakeward",instance="bad",le="2.048"}', values: 0+1000x200}
      - {series: 'lakeward_wal_sync_seconds_bucket{job="lakeward",instance="bad",le="+Inf"}', values: 0+1000x200}
      - {series: 'lakeward_wal_sync_seconds_bucket{job="lakeward",instance="good",le="0.512"}', values: 0+995x200}
      - {series: 'lakeward_wal_sync_seconds_bucket{job="lakeward",instance="good",le="2.048"}', values: 0+1000x200}
      - {series: 'lakeward_wal_sync_seconds_bucket{job="lakeward",instance="good",le="+Inf"}', values: 0+1000x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m}
      - {expr: *firing, eval_time: 12m, exp_samples: [{labels: '{alertname="LakewardAcknowledgementsSlow",instance="bad"}', value: 1}]}
  - name: LakewardQuotaFilling
    interval: 1m
    input_series:
      - {series: 'lakeward_wal_backlog_bytes{job="lakeward",instance="bad",table="t"}', values: 75x200}
      - {series: 'lakeward_wal_quota_bytes{job="lakeward",instance="bad",table="t"}', values: 100x200}
      - {series: 'lakeward_wal_backlog_bytes{job="lakeward",instance="good",table="t"}', values: 65x200}
      - {series: 'lakeward_wal_quota_bytes{job="lakeward",instance="good",table="t"}', values: 100x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="LakewardQuotaFilling",instance="bad"}', value: 1}]}
  - name: LakewardWALFilling
    interval: 1m
    input_series:
      - {series: 'lakeward_wal_backlog_bytes{job="lakeward",instance="bad",table="t"}', values: 40x200}
      - {series: 'lakeward_wal_backlog_bytes{job="lakeward",instance="bad",table="u"}', values: 35x200}
      - {series: 'lakeward_wal_budget_bytes{job="lakeward",instance="bad"}', values: 100x200}
      - {series: 'lakeward_wal_backlog_bytes{job="lakeward",instance="good",table="t"}', values: 40x200}
      - {series: 'lakeward_wal_backlog_bytes{job="lakeward",instance="good",table="u"}', values: 25x200}
      - {series: 'lakeward_wal_budget_bytes{job="lakeward",instance="good"}', values: 100x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="LakewardWALFilling",instance="bad"}', value: 1}]}
  - name: LakewardDiskFilling
    interval: 1m
    input_series:
      - {series: 'lakeward_wal_disk_free_bytes{job="lakeward",instance="bad"}', values: 7000-100x60}
      - {series: 'lakeward_wal_disk_reserve_bytes{job="lakeward",instance="bad"}', values: 256x200}
      - {series: 'lakeward_wal_disk_free_bytes{job="lakeward",instance="good"}', values: 7000-10x60}
      - {series: 'lakeward_wal_disk_reserve_bytes{job="lakeward",instance="good"}', values: 256x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 20m}
      - {expr: *firing, eval_time: 30m, exp_samples: [{labels: '{alertname="LakewardDiskFilling",instance="bad"}', value: 1}]}
  - name: LakewardMemoryHigh
    interval: 1m
    input_series:
      - {series: 'process_resident_memory_bytes{job="lakeward",instance="bad"}', values: 125x200}
      - {series: 'lakeward_memory_budget_bytes{job="lakeward",instance="bad"}', values: 100x200}
      - {series: 'process_resident_memory_bytes{job="lakeward",instance="good"}', values: 115x200}
      - {series: 'lakeward_memory_budget_bytes{job="lakeward",instance="good"}', values: 100x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="LakewardMemoryHigh",instance="bad"}', value: 1}]}
  - name: LakewardLimitNear
    interval: 1m
    input_series:
      - {series: 'lakeward_topics{job="lakeward",instance="bad"}', values: 95x200}
      - {series: 'lakeward_topics_limit{job="lakeward",instance="bad"}', values: 100x200}
      - {series: 'lakeward_topics{job="lakeward",instance="good"}', values: 85x200}
      - {series: 'lakeward_topics_limit{job="lakeward",instance="good"}', values: 100x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="LakewardLimitNear",instance="bad"}', value: 1}]}
  - name: LakewardDown
    interval: 1m
    input_series:
      - {series: 'up{job="lakeward",instance="bad"}', values: 0x200}
      - {series: 'up{job="lakeward",instance="good"}', values: 0 1x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 1m}
      - {expr: *firing, eval_time: 3m, exp_samples: [{labels: '{alertname="LakewardDown",instance="bad"}', value: 1}]}
  - name: LakewardNotReady
    interval: 1m
    input_series:
      - {series: 'lakeward_ready{job="lakeward",instance="bad"}', values: 0x200}
      - {series: 'lakeward_ready{job="lakeward",instance="good"}', values: 0x3 1x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="LakewardNotReady",instance="bad"}', value: 1}]}
  - name: LakewardRestarting
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="lakeward",instance="bad"}', values: 1 2 3 4x200}
      - {series: 'lakeward_build_info{job="lakeward",instance="bad",version="1",goversion="1"}', values: 1x200}
      - {series: 'process_start_time_seconds{job="lakeward",instance="good"}', values: 1 2x200}
      - {series: 'lakeward_build_info{job="lakeward",instance="good",version="1",goversion="1"}', values: 1x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m}
      - {expr: *firing, eval_time: 4m, exp_samples: [{labels: '{alertname="LakewardRestarting",instance="bad"}', value: 1}]}
  - name: LakewardCertificateExpiring
    interval: 1m
    input_series:
      - {series: 'lakeward_tls_certificate_expiry_timestamp_seconds{job="lakeward",instance="bad"}', values: 518400x200}
      - {series: 'lakeward_tls_certificate_expiry_timestamp_seconds{job="lakeward",instance="good"}', values: 691200x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 9m}
      - {expr: *firing, eval_time: 11m, exp_samples: [{labels: '{alertname="LakewardCertificateExpiring",instance="bad"}', value: 1}]}
  - name: LakewardReloadFailing
    interval: 1m
    input_series:
      - {series: 'lakeward_reload_failing{job="lakeward",instance="bad",subject="tls"}', values: 1x200}
      - {series: 'lakeward_reload_failing{job="lakeward",instance="good",subject="tls"}', values: 1x2 0x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="LakewardReloadFailing",instance="bad"}', value: 1}]}
  - name: LakewardLanesOrphaned
    interval: 1m
    input_series:
      - {series: 'lakeward_cluster_lanes_orphaned{job="lakeward",instance="bad"}', values: 1x200}
      - {series: 'lakeward_cluster_lanes_orphaned{job="lakeward",instance="good"}', values: 1x2 0x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m}
      - {expr: *firing, eval_time: 6m, exp_samples: [{labels: '{alertname="LakewardLanesOrphaned",instance="bad"}', value: 1}]}
  - name: LakewardLaneLost
    interval: 1m
    input_series:
      - {series: 'lakeward_cluster_joins_total{job="lakeward",instance="bad"}', values: 1x30 2 3 4x200}
      - {series: 'lakeward_cluster_joins_total{job="lakeward",instance="good"}', values: 1x30 2x200}
    promql_expr_test:
      - {expr: *firing, eval_time: 32m}
      - {expr: *firing, eval_time: 35m, exp_samples: [{labels: '{alertname="LakewardLaneLost",instance="bad"}', value: 1}]}
  - name: LakewardDiskFilling
    interval: 1m
    input_series:
      - {series: 'lakeward_wal_disk_free_bytes{job="lakeward",instance="bad"}', values: 500x60}
      - {series: 'lakeward_wal_disk_reserve_bytes{job="lakeward",instance="bad"}', values: 256x60}
      - {series: 'lakeward_wal_disk_free_bytes{job="lakeward",instance="good"}', values: 600x60}
      - {series: 'lakeward_wal_disk_reserve_bytes{job="lakeward",instance="good"}', values: 256x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 14m}
      - {expr: *firing, eval_time: 16m, exp_samples: [{labels: '{alertname="LakewardDiskFilling",instance="bad"}', value: 1}]}
