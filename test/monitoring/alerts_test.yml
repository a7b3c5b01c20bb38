# For promtool test rules. In each case the instance "bad" is in trouble, and "good" is not.
rule_files: [../../deploy/monitoring/alerts.yml]

tests:
  - name: a restart is too short to matter
    interval: 1m
    input_series:
      - {series: 'up{job="dynring", instance="bad"}', values: 0x10}
      - {series: 'up{job="dynring", instance="good"}', values: 1x7 0 0 0}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DynringNodeDown", instance="bad"}', value: 1}]
  - name: a node that joins is not ready for long
    interval: 1m
    input_series:
      - {series: 'dynring_ready{job="dynring", instance="bad"}', values: 0x20}
      - {series: 'dynring_ready{job="dynring", instance="good"}', values: 0x20}
      - {series: 'dynring_moving{job="dynring", instance="bad"}', values: 0x20}
      - {series: 'dynring_moving{job="dynring", instance="good"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="DynringNodeNotReady", instance="bad"}', value: 1}]
  - name: a moment without a quorum is not reported
    interval: 1m
    input_series:
      - {series: 'dynring_quorums_reachable{job="dynring", instance="bad"}', values: 0x5}
      - {series: 'dynring_quorums_reachable{job="dynring", instance="good"}', values: 1x4 0}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="DynringQuorumLost", instance="bad"}', value: 1}]
  - name: an election is not reported
    interval: 1m
    input_series:
      - {series: 'dynring_coordination_serving{job="dynring", instance="bad"}', values: 0x5}
      - {series: 'dynring_coordination_serving{job="dynring", instance="good"}', values: 1x4 0}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="DynringNoLeader", instance="bad"}', value: 1}]
  - name: a rolling restart takes a few elections
    interval: 1m
    input_series:
      - {series: 'dynring_coordination_epoch{job="dynring", instance="bad"}', values: 1+1x15}
      - {series: 'dynring_coordination_epoch{job="dynring", instance="good"}', values: 1x4 2x4 3x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DynringLeaderUnsteady", instance="bad"}', value: 1}]
  - name: only the wrong clock is named
    interval: 1m
    input_series:
      - {series: 'dynring_clock_skewed{job="dynring", instance="bad"}', values: 1x5}
      - {series: 'dynring_clock_skewed{job="dynring", instance="good"}', values: 0x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="DynringClockSkewed", instance="bad"}', value: 1}]
  - name: a disk is full at its reserve
    interval: 1m
    input_series:
      - {series: 'dynring_disk_free_bytes{job="dynring", instance="bad"}', values: 400x5}
      - {series: 'dynring_disk_free_bytes{job="dynring", instance="good"}', values: 600x5}
      - {series: 'dynring_disk_reserve_bytes{job="dynring", instance="bad"}', values: 500x5}
      - {series: 'dynring_disk_reserve_bytes{job="dynring", instance="good"}', values: 500x5}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{alertname="DynringDiskFull", instance="bad"}', value: 1}]
  - name: a disk with room now may have none tomorrow
    interval: 1m
    input_series:
      - {series: 'dynring_disk_free_bytes{job="dynring", instance="bad"}', values: 9000-10x90}
      - {series: 'dynring_disk_free_bytes{job="dynring", instance="good"}', values: 9000-1x90}
      - {series: 'dynring_disk_reserve_bytes{job="dynring", instance="bad"}', values: 500x90}
      - {series: 'dynring_disk_reserve_bytes{job="dynring", instance="good"}', values: 500x90}
      - {series: 'dynring_disk_used_bytes{job="dynring", instance="bad"}', values: 1000x90}
      - {series: 'dynring_disk_used_bytes{job="dynring", instance="good"}', values: 1000x90}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: [{labels: '{alertname="DynringDiskFilling", instance="bad"}', value: 1}]
  - name: room is measured against the data
    interval: 1m
    input_series:
      - {series: 'dynring_disk_free_bytes{job="dynring", instance="bad"}', values: 700x90}
      - {series: 'dynring_disk_free_bytes{job="dynring", instance="good"}', values: 800x90}
      - {series: 'dynring_disk_reserve_bytes{job="dynring", instance="bad"}', values: 500x90}
      - {series: 'dynring_disk_reserve_bytes{job="dynring", instance="good"}', values: 500x90}
      - {series: 'dynring_disk_used_bytes{job="dynring", instance="bad"}', values: 1000x90}
      - {series: 'dynring_disk_used_bytes{job="dynring", instance="good"}', values: 1000x90}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: [{labels: '{alertname="DynringDiskFilling", instance="bad"}', value: 1}]
  - name: old damage is not reported again
    interval: 1m
    input_series:
      - {series: 'dynring_records_damaged_total{job="dynring", instance="bad"}', values: 0x5 1x5}
      - {series: 'dynring_records_damaged_total{job="dynring", instance="good"}', values: 3x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DynringDiskDamaged", instance="bad"}', value: 1}]
  - name: a client's own errors and a probe's are no failures
    interval: 1m
    input_series:
      - {series: 'dynring_http_errors_total{job="dynring", instance="bad", code="unavailable"}', values: 0+60x10}
      - {series: 'dynring_http_errors_total{job="dynring", instance="good", code="not_found"}', values: 0+60x10}
      - {series: 'dynring_http_errors_total{job="dynring", instance="good", code="unavailable", route="GET /readyz"}', values: 0+60x10}
      - {series: 'dynring_cql_errors_total{job="dynring", instance="good", code="0x2000"}', values: 0+60x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DynringRequestsFailing", instance="bad"}', value: 1}]
  - name: time-outs of CQL are failures
    interval: 1m
    input_series:
      - {series: 'dynring_cql_errors_total{job="dynring", instance="bad", code="0x1100"}', values: 0+60x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DynringRequestsFailing", instance="bad"}', value: 1}]
  - name: waiting for a lock is not slowness
    interval: 1m
    input_series:
      - {series: 'dynring_http_request_duration_seconds_bucket{job="dynring", instance="bad", route="GET /v1/kv/{bucket}/{key...}", le="0.512"}', values: 0+90x20}
      - {series: 'dynring_http_request_duration_seconds_bucket{job="dynring", instance="bad", route="GET /v1/kv/{bucket}/{key...}", le="1.024"}', values: 0+100x20}
      - {series: 'dynring_http_request_duration_seconds_bucket{job="dynring", instance="bad", route="GET /v1/kv/{bucket}/{key...}", le="+Inf"}', values: 0+100x20}
      - {series: 'dynring_http_request_duration_seconds_bucket{job="dynring", instance="good", route="POST /v1/locks/{name...}", le="0.512"}', values: 0+90x20}
      - {series: 'dynring_http_request_duration_seconds_bucket{job="dynring", instance="good", route="POST /v1/locks/{name...}", le="1.024"}', values: 0+100x20}
      - {series: 'dynring_http_request_duration_seconds_bucket{job="dynring", instance="good", route="POST /v1/locks/{name...}", le="+Inf"}', values: 0+100x20}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="DynringRequestsSlow", instance="bad"}', value: 1}]
  - name: only new drops are reported
    interval: 1m
    input_series:
      - {series: 'dynring_hints_dropped_total{job="dynring", instance="bad"}', values: 0+5x10}
      - {series: 'dynring_hints_dropped_total{job="dynring", instance="good"}', values: 5x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DynringHintsDropped", instance="bad"}', value: 1}]
  - name: a first comparison may take hours
    interval: 1m
    input_series:
      - {series: 'dynring_repair_compared_timestamp_seconds{job="dynring", instance="bad"}', values: 0x480}
      - {series: 'dynring_repair_compared_timestamp_seconds{job="dynring", instance="good"}', values: 0x299 18000+60x180}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 8h
        exp_samples: [{labels: '{alertname="DynringRepairBehind", instance="bad"}', value: 1}]
  - name: connections are measured against the limit
    interval: 1m
    input_series:
      - {series: 'dynring_client_connections{job="dynring", instance="bad"}', values: 950x15}
      - {series: 'dynring_client_connections{job="dynring", instance="good"}', values: 950x15}
      - {series: 'dynring_client_connections_limit{job="dynring", instance="bad"}', values: 1000x15}
      - {series: 'dynring_client_connections_limit{job="dynring", instance="good"}', values: 2000x15}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DynringConnectionsNearLimit", instance="bad"}', value: 1}]
  - name: ten days are too few, and twenty are not
    interval: 1m
    input_series:
      - {series: 'dynring_certificate_expiry_timestamp_seconds{job="dynring", instance="bad"}', values: 864000x15}
      - {series: 'dynring_certificate_expiry_timestamp_seconds{job="dynring", instance="good"}', values: 1728000x15}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="DynringCertificateExpiring", instance="bad"}', value: 1}]
  - name: a mistyped password is not reported
    interval: 1m
    input_series:
      - {series: 'dynring_login_failures_total{job="dynring", instance="bad"}', values: 0+30x20}
      - {series: 'dynring_login_failures_total{job="dynring", instance="good"}', values: 0x10 3x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{alertname="DynringLoginsFailing", instance="bad"}', value: 1}]
  - name: a member that is down explains one missing connection
    interval: 1m
    input_series:
      - {series: 'up{job="dynring", instance="bad"}', values: 1x10}
      - {series: 'dynring_peers_unreachable{job="dynring", instance="bad"}', values: 1x10}
      - {series: 'up{job="dynring-2", instance="down"}', values: 0x20}
      - {series: 'dynring_peers_unreachable{job="dynring-2", instance="good"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing", alertname!="DynringNodeDown"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="DynringPeerUnreachable", instance="bad"}', value: 1}]
  - name: a long move is fine while it copies
    interval: 1m
    input_series:
      - {series: 'dynring_moving{job="bad", instance="a"}', values: 1x60}
      - {series: 'dynring_records_mended_total{job="bad", instance="a"}', values: 7x60}
      - {series: 'dynring_moving{job="good", instance="a"}', values: 1x60}
      - {series: 'dynring_records_mended_total{job="good", instance="a"}', values: 0+9x60}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 1h
        exp_samples: [{labels: '{alertname="DynringMoveStuck", job="bad"}', value: 1}]
