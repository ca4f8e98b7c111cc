# For `promtool test rules`. Each case runs for 75 minutes, and then names all the alerts that fire.
rule_files: [../../packaging/sluice-alerts.yml]
evaluation_interval: 15s
tests:
  - name: healthy
    interval: 15s
    input_series:
      - {series: 'sluice_up{instance="a",program="pvfs2-server"}', values: 1x300}
      - {series: 'sluice_up{instance="a",program="pvfs2-cp"}', values: 1x9 0x9 stale}
      - {series: 'node_textfile_mtime_seconds{file="sluice.prom"}', values: 0+15x300}
      - {series: 'sluice_port_up{instance="a",port="p"}', values: 1x300}
      - {series: 'sluice_lost_rails{instance="a"}', values: 0x290 1 0x9}
      - {series: 'sluice_oldest_operation_seconds{instance="a"}', values: 4x300}
      - {series: 'sluice_resumes_total{instance="a"}', values: 0x290 1x9}
      - {series: 'sluice_link_failures_total{instance="a"}', values: 7x300}
      - {series: 'sluice_refused_peers_total{instance="a"}', values: 7x300}
      - {series: 'sluice_pinned_limit_bytes{instance="a",program="pvfs2-server"}', values: 1e9x300}
      - {series: 'sluice_host_requests_total{instance="a",host="h"}', values: 0+90000x300}
      - {series: 'sluice_host_requests_total{instance="a",host="i"}', values: 0+40000x300}
      - {series: 'sluice_host_requests_total{instance="lone",host="h"}', values: 0+90000x300}
      - {series: 'sluice_stock_peers{instance="a"}', values: 0x300}
    promql_expr_test:
      - {expr: 'max_over_time(ALERTS{alertstate="firing"}[75m])', eval_time: 75m, exp_samples: []}

  - interval: 15s
    input_series:
      - {series: 'sluice_up{instance="a",program="pvfs2-server"}', values: 1x9 0x290}
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceProcessDown"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_up{instance="a",program="pvfs2-server"}', values: 1x9 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceServerGone"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_port_up{instance="a",port="p"}', values: 1x9 0x290}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluicePortDown"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_lost_rails{instance="a"}', values: 0x9 1x290}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceRailLost"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_oldest_operation_seconds{instance="a",peer="b:1"}', values: _x296 14 stale}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceOperationStuck"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_resumes_total{instance="a"}', values: 0+1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceLinksBreaking"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_link_failures_total{instance="a"}', values: 0x290 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceConnectionsFailing"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_key_refusals_total{instance="a"}', values: 0x290 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceKeyRefused"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_refused_peers_total{instance="a"}', values: 0x290 1x9}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluicePeersRefused"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_pinned_limit_bytes{instance="a",program="pvfs2-server"}', values: 6e6x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceLockLimitLow"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_memory_waits_total{instance="a"}', values: 0+1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceLockLimitLow"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_host_requests_total{instance="a",host="h"}', values: 0+90000x300}
      - {series: 'sluice_host_requests_total{instance="a",host="i"}', values: 0+100x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceFlood"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'sluice_stock_peers{instance="a"}', values: 1x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceStockPeers"}', value: 1}]

  - interval: 15s
    input_series:
      - {series: 'node_textfile_mtime_seconds{file="sluice.prom"}', values: 0x300}
    promql_expr_test:
      - expr: *firing
        eval_time: 75m
        exp_samples: [{labels: '{alertname="SluiceFiguresStale"}', value: 1}]
