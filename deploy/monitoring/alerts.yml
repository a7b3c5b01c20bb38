groups:
  - name: dynring
    rules:
      - alert: DynringNodeDown
        expr: up{job=~"dynring.*"} == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gives no metrics. Start it or replace it; dynctl status tells more."
      - alert: DynringNodeNotReady
        expr: dynring_ready == 0 unless dynring_moving == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs but is not ready. Its /readyz says why."
      - alert: DynringPeerUnreachable
        expr: dynring_peers_unreachable > on (job) group_left sum by (job) (up{job=~"dynring.*"} == bool 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no connection to a member that is not known to be down. Check the network between them."
      - alert: DynringQuorumLost
        expr: dynring_quorums_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach a quorum of some keys. Start the nodes that are down."
      - alert: DynringNoLeader
        expr: dynring_coordination_serving == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} serves no locks, configuration or ZooKeeper clients. Start a majority of the voters."
      - alert: DynringLeaderUnsteady
        expr: changes(dynring_coordination_epoch[15m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} sees one election after another. Check the voters for slow disks and lost packets."
      - alert: DynringClockSkewed
        expr: dynring_clock_skewed == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.instance }} is far from the others. Set it right."
      - alert: DynringDiskFull
        expr: dynring_disk_free_bytes < dynring_disk_reserve_bytes
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses writes for want of space. Free some, enlarge the disk or delete data."
      - alert: DynringDiskFilling
        expr: |
          dynring_disk_free_bytes - dynring_disk_reserve_bytes < dynring_disk_used_bytes / 4
          or predict_linear(dynring_disk_free_bytes[6h], 24 * 3600) < dynring_disk_reserve_bytes
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has little room, or will have none within a day. Enlarge the disk or add a node."
      - alert: DynringDiskDamaged
        expr: increase(dynring_records_damaged_total[1h]) > 0 or increase(dynring_damaged_reads_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has found damaged records. They are restored from other replicas, but check its disk."
      - alert: DynringRequestsFailing
        expr: |
          sum by (job, instance) (rate(dynring_http_errors_total{code=~"unavailable|unknown_outcome|overloaded|disk_full|internal", route!="GET /readyz"}[2m])) > 0.1
          or sum by (job, instance) (rate(dynring_cql_errors_total{code=~"0x0000|0x1..."}[2m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails requests through no fault of its clients. The codes of its errors say why."
      - alert: DynringRequestsSlow
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (rate(dynring_http_request_duration_seconds_bucket{route=~".*(/v1/kv/|/v1/batch/|/rows).*"}[5m]))) > 0.5
          or histogram_quantile(0.99, sum by (job, instance, le) (rate(dynring_cql_request_seconds_bucket[5m]))) > 0.5
          or histogram_quantile(0.99, sum by (job, instance, le) (rate(dynring_zookeeper_request_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} takes over half a second for 1% of its requests. Check its disk, and add nodes if it is busy."
      - alert: DynringHintsDropped
        expr: increase(dynring_hints_dropped_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has no room for more hints. Repair makes up for them once the node that is down returns."
      - alert: DynringRepairBehind
        expr: time() - dynring_repair_compared_timestamp_seconds > 3600
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has not compared its data with all other replicas for hours. dynctl repair says why."
      - alert: DynringMoveStuck
        expr: min by (job) (dynring_moving) == 1 and sum by (job) (rate(dynring_records_mended_total[15m])) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A move in {{ $labels.job }} copies nothing. dynctl status says what it waits for."
      - alert: DynringConnectionsNearLimit
        expr: dynring_client_connections > 0.9 * dynring_client_connections_limit
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps nearly all the connections that it may. Look for a client that leaks them."
      - alert: DynringCertificateExpiring
        expr: dynring_certificate_expiry_timestamp_seconds - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within two weeks. Renew it; no restart is needed."
      - alert: DynringLoginsFailing
        expr: rate(dynring_login_failures_total[5m]) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing logins. Look for a client with an old password, or one that guesses."
