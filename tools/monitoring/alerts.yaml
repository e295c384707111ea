# Prometheus alert rules for Penstock. Only PenstockDown depends on the job's name, which it takes to be "penstock".
#
# Against flapping, each rule must hold for a while, and reads a window, so that a short recovery does not end it.
groups:
  - name: penstock-availability
    rules:
      - alert: PenstockDown
        expr: avg_over_time(up{job="penstock"}[2m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          next_step: Look at `systemctl status penstock` and its log, and at the scraper's login and certificates.

      - alert: PenstockPartitionsOffline
        expr: max without (instance) (avg_over_time(penstock_offline_partitions[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: Some partitions of {{ $labels.job }} are served by no broker.
          next_step: "`penstock cluster status` names each partition, the cause and the remedy."

      - alert: PenstockMetadataUnreachable
        expr: avg_over_time(penstock_metadata_connected[2m]) < 0.5
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach etcd."
          next_step: Check etcd's quorum and the network to it. No partition can be taken over meanwhile.

      - alert: PenstockShardStuck
        expr: rate(penstock_shard_turns_total[2m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Shard {{ $labels.shard }} of {{ $labels.instance }} has stopped turning.
          next_step: Look for a hung disk in `dmesg`. Save /debug/pprof/goroutine?debug=2, and restart the broker.

      - alert: PenstockShardSaturated
        expr: rate(penstock_shard_busy_seconds_total[10m]) > 0.9
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} of {{ $labels.instance }} is busy {{ $value | humanizePercentage }} of the time.
          next_step: If the other shards are idle, spread the busiest topic over more partitions. Else add cores or brokers.

      - alert: PenstockProduceSlow
        expr: histogram_quantile(0.99, sum without (shard) (rate(penstock_kafka_produce_duration_seconds_bucket[10m]))) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One Produce request in a hundred takes over {{ $value | humanizeDuration }} on {{ $labels.instance }}.
          next_step: On the dashboard, compare it with the times of commits, of the write buffer and of the shards' turns.

  - name: penstock-disks
    rules:
      - alert: PenstockDriveFailed
        expr: max_over_time(penstock_drive_failed[5m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.drive }} on {{ $labels.instance }} has failed."
          next_step: The broker's log has the cause. Mend or replace the drive, and restart the broker.

      - alert: PenstockAppendsFailing
        expr: sum without (shard) (increase(penstock_append_failures_total[5m])) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes, for a full or failed disk or for lack of file descriptors."
          next_step: The broker's log says which. Free space or lower retention, and writes go on by themselves.

      - alert: PenstockDiskAlmostFull
        expr: min_over_time(penstock_drive_free_bytes[15m]) / penstock_drive_size_bytes < 0.05
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.drive }} on {{ $labels.instance }} has {{ $value | humanizePercentage }} free."
          next_step: Lower retention or add space. If exports are stuck, mend those first, since nothing unexported is pruned.

      - alert: PenstockDiskFillingUp
        expr: >-
          min_over_time(penstock_drive_free_bytes[1h]) / penstock_drive_size_bytes < 0.4
          and predict_linear(penstock_drive_free_bytes[2h], 6 * 3600) < 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.drive }} on {{ $labels.instance }} will be full within six hours at this rate."
          next_step: "`penstock archive status` shows which topics take the space, and whether their exports keep up."

      - alert: PenstockCommitsSlow
        expr: histogram_quantile(0.99, rate(penstock_wal_commit_duration_seconds_bucket[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One commit in a hundred takes over {{ $value | humanizeDuration }} on {{ $labels.drive }} of {{ $labels.instance }}.
          next_step: Look at `iostat -x` for other users of the disk, and at the volume's limits. `penstock doctor` times a sync.

      - alert: PenstockMaintenanceFailing
        expr: >-
          sum without (drive) (increase(penstock_wal_checkpoint_failures_total[10m])) > 0
          or sum without (shard) (increase(penstock_compaction_failures_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Checkpoints or compactions keep failing on {{ $labels.instance }}.
          next_step: The broker's log has the cause, which is usually a lack of space or of file descriptors.

  - name: penstock-tiers
    rules:
      - alert: PenstockWriteBufferDown
        expr: avg_over_time(penstock_write_buffer_up[2m]) < 0.5 or avg_over_time(penstock_write_buffer_stalled_partitions[2m]) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Valkey does not confirm the writes of {{ $labels.instance }}, so producers are refused.
          next_step: Check Valkey's primary, its replicas and its memory.

      - alert: PenstockWriteBufferFilling
        expr: avg_over_time(penstock_write_buffer_unreleased_bytes[5m]) / penstock_write_buffer_limit_bytes > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Unexported records take {{ $value | humanizePercentage }} of the write buffer of {{ $labels.instance }}.
          next_step: Producers are refused at 100%. Find why exports are slow, or raise storage.write_buffer.max_bytes.

      - alert: PenstockWriteBufferUnreplicated
        expr: increase(penstock_write_buffer_wait_timeouts_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Too few of Valkey's replicas confirm the writes of {{ $labels.instance }}.
          next_step: Look at `INFO replication` on the primary.

      - alert: PenstockExportsStuck
        expr: max_over_time(penstock_archive_export_wait_seconds[10m]) > 600
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A partition of {{ $labels.instance }} has exported nothing to the store for {{ $value | humanizeDuration }}.
          next_step: "`penstock archive status` has the cause. The local disk and the write buffer fill up meanwhile."

      - alert: PenstockArchivesStuck
        expr: max_over_time(penstock_archive_overdue_seconds[15m]) > 1800
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A Parquet archive of {{ $labels.instance }} is overdue by {{ $value | humanizeDuration }}.
          next_step: "`penstock archive status` has the cause. If it has none, look for an open transaction or a starved archive pool."

      - alert: PenstockArchiverFailing
        expr: avg_over_time(penstock_archive_failing_topics[10m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Exports, archives or deletions keep failing on {{ $labels.instance }}.
          next_step: "`penstock archive status` names the topics and the cause."

      - alert: PenstockHistoryUnreadable
        expr: avg_over_time(penstock_cold_store_failing[5m]) > 0.5
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read history from the store."
          next_step: Check the store and the broker's credentials for it. Consumers of recent records are not affected.

      - alert: PenstockStoredObjectDamaged
        expr: increase(penstock_cold_damaged_total[1h]) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has found a damaged object in the store."
          next_step: The broker's log has its key. Restore it from a version or a backup; that needs no restart.

      - alert: PenstockMetadataCopyBehind
        expr: max_over_time(penstock_metadata_mirror_lag_seconds[5m]) > 300
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The store's copy of the metadata of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind.
          next_step: The broker's log has the cause. Until it is mended, keep a `penstock metadata backup`.

  - name: penstock-clients
    rules:
      - alert: PenstockLimitNear
        expr: avg_over_time(penstock_limit_usage_ratio[10m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its limit on {{ $labels.limit }}."
          next_step: Find the client that takes it, or raise the limit; limits.md says how.

      - alert: PenstockLimitReached
        expr: increase(penstock_limit_hits_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps meeting its limit on {{ $labels.limit }}."
          next_step: The lines "a limit is reached" in the broker's log name the setting, and who was affected.

      - alert: PenstockConnectionsRefused
        expr: increase(penstock_kafka_refused_connections_total[5m]) > 0 or increase(penstock_http_refused_connections_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing connections."
          next_step: Look for a client that leaks them, or raise limits.connections and the open-file limit.

      - alert: PenstockNetworkMemoryShort
        expr: sum without (shard) (increase(penstock_kafka_memory_waits_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Clients of {{ $labels.instance }} keep waiting for memory.
          next_step: Look for stalled clients in the broker's log, or raise limits.memory_bytes.

      # The lowest lag of a window ignores bursts, and the wait between two commits.
      - alert: PenstockGroupFallingBehind
        expr: >-
          max without (instance) (min_over_time(penstock_group_lag_offsets[15m]))
          > 1000 + max without (instance) (max_over_time(penstock_group_lag_offsets[15m] offset 30m))
          and max without (instance) (max_over_time(penstock_group_members[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The group {{ $labels.group }} is {{ $value | humanize }} offsets behind, and losing ground.
          next_step: "`penstock group describe` shows which partitions and members lag."

      - alert: PenstockTransactionStuck
        expr: max_over_time(penstock_oldest_transaction_seconds[5m]) > 1200
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A transaction of {{ $labels.instance }} has outlived the longest timeout, and holds up read_committed consumers.
          next_step: Its markers cannot be written. Look for offline partitions with `penstock cluster status`.

      - alert: PenstockCertificateExpiring
        expr: max_over_time(penstock_certificate_expiry_timestamp_seconds[10m]) - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The file of {{ $labels.key }} on {{ $labels.instance }} expires within 14 days, or cannot be used.
          next_step: Renew it. `penstock doctor` checks each file.
