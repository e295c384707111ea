# For promtool test rules. Samples are 30 s apart.
rule_files: [alerts.yaml]
evaluation_interval: 30s

tests:
  - name: a takeover is no alert, and a lasting outage is one for the whole cluster, through a short recovery
    interval: 30s
    input_series:
      - {series: 'penstock_offline_partitions{job="penstock", instance="a"}', values: 0 0 40 0+0x16 3+0x9 0 3+0x9 0+0x9}
      - {series: 'penstock_offline_partitions{job="penstock", instance="b"}', values: 0 0 40 0+0x16 3+0x9 0 3+0x9 0+0x9}
    promql_expr_test:
      - expr: count_over_time(ALERTS{alertstate="firing"}[10m])
        eval_time: 10m
        exp_samples: []
    alert_rule_test:
      - eval_time: 15m
        alertname: PenstockPartitionsOffline
        exp_alerts:
          - exp_labels: {severity: critical, job: penstock}
            exp_annotations:
              summary: Some partitions of penstock are served by no broker.
              next_step: "`penstock cluster status` names each partition, the cause and the remedy."
      - {eval_time: 24m, alertname: PenstockPartitionsOffline, exp_alerts: []}

  - name: each alert fires for the broker that is ill, and not for the one that is well
    interval: 30s
    input_series:
      - {series: 'up{job="penstock", instance="ill"}', values: 0+0x120}
      - {series: 'up{job="penstock", instance="well"}', values: 1+0x118 0 1}
      - {series: 'penstock_metadata_connected{instance="ill"}', values: 0+0x120}
      - {series: 'penstock_metadata_connected{instance="well"}', values: 1+0x120}
      - {series: 'penstock_shard_turns_total{instance="ill", shard="0"}', values: 900+0x120}
      - {series: 'penstock_shard_turns_total{instance="well", shard="0"}', values: 0+30x120}
      - {series: 'penstock_shard_busy_seconds_total{instance="ill", shard="1"}', values: 0+29x120}
      - {series: 'penstock_shard_busy_seconds_total{instance="well", shard="1"}', values: 0+15x120}
      - {series: 'penstock_kafka_produce_duration_seconds_bucket{instance="ill", shard="0", le="0.5"}', values: 0+90x120}
      - {series: 'penstock_kafka_produce_duration_seconds_bucket{instance="ill", shard="0", le="1"}', values: 0+100x120}
      - {series: 'penstock_kafka_produce_duration_seconds_bucket{instance="ill", shard="0", le="+Inf"}', values: 0+100x120}
      - {series: 'penstock_drive_failed{instance="ill", drive="/a"}', values: 1+0x120}
      - {series: 'penstock_drive_failed{instance="well", drive="/a"}', values: 0+0x120}
      - {series: 'penstock_append_failures_total{instance="ill", shard="0"}', values: 0+5x120}
      - {series: 'penstock_append_failures_total{instance="well", shard="0"}', values: 5+0x120}
      - {series: 'penstock_drive_size_bytes{instance="ill", drive="/b"}', values: 1000+0x120}
      - {series: 'penstock_drive_free_bytes{instance="ill", drive="/b"}', values: 380-3x120}
      - {series: 'penstock_drive_size_bytes{instance="well", drive="/b"}', values: 1000+0x120}
      - {series: 'penstock_drive_free_bytes{instance="well", drive="/b"}', values: 200+0x120}
      - {series: 'penstock_write_buffer_up{instance="ill"}', values: 1+0x120}
      - {series: 'penstock_write_buffer_stalled_partitions{instance="ill"}', values: 2+0x120}
      - {series: 'penstock_write_buffer_up{instance="well"}', values: 1+0x117 0 1 1}
      - {series: 'penstock_write_buffer_stalled_partitions{instance="well"}', values: 0+0x117 50 0 0}
      - {series: 'penstock_write_buffer_unreleased_bytes{instance="ill"}', values: 80+0x120}
      - {series: 'penstock_write_buffer_limit_bytes{instance="ill"}', values: 100+0x120}
      - {series: 'penstock_archive_export_wait_seconds{instance="ill"}', values: 0+30x120}
      - {series: 'penstock_archive_export_wait_seconds{instance="well"}', values: 4+0x120}
      - {series: 'penstock_limit_usage_ratio{instance="ill", limit="groups"}', values: 0.95+0x120}
      - {series: 'penstock_limit_usage_ratio{instance="well", limit="groups"}', values: 0.5+0x120}
      - {series: 'penstock_certificate_expiry_timestamp_seconds{instance="ill", key="tls.cert_file"}', values: 86400+0x120}
      - {series: 'penstock_certificate_expiry_timestamp_seconds{instance="well", key="tls.cert_file"}', values: 8640000+0x119 0}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {value: 1, labels: '{instance="ill", alertname="PenstockDown"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockMetadataUnreachable"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockShardStuck"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockShardSaturated"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockProduceSlow"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockDriveFailed"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockAppendsFailing"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockDiskAlmostFull"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockDiskFillingUp"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockWriteBufferDown"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockWriteBufferFilling"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockExportsStuck"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockLimitNear"}'}
          - {value: 1, labels: '{instance="ill", alertname="PenstockCertificateExpiring"}'}

  - name: lag alerts when it grows, also after the coordinator has moved, but not when it is steady or the group is abandoned
    interval: 30s
    input_series:
      - {series: 'penstock_group_lag_offsets{instance="a", group="slow"}', values: 0+500x99 stale}
      - {series: 'penstock_group_members{instance="a", group="slow"}', values: 2+0x99 stale}
      - {series: 'penstock_group_lag_offsets{instance="b", group="slow"}', values: _x100 50000+500x20}
      - {series: 'penstock_group_members{instance="b", group="slow"}', values: _x100 2+0x20}
      - {series: 'penstock_group_lag_offsets{instance="a", group="steady"}', values: 900000+0x120}
      - {series: 'penstock_group_members{instance="a", group="steady"}', values: 2+0x120}
      - {series: 'penstock_group_lag_offsets{instance="a", group="abandoned"}', values: 0+500x120}
      - {series: 'penstock_group_members{instance="a", group="abandoned"}', values: 0+0x120}
    promql_expr_test:
      - expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples:
          - {value: 1, labels: '{group="slow", alertname="PenstockGroupFallingBehind"}'}
