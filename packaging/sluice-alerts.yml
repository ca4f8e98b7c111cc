# Prometheus rules for the series of `sluice stat --prometheus`, taken every 15 seconds.
groups:
  - name: sluice
    rules:
      - alert: SluiceFiguresStale
        expr: time() - node_textfile_mtime_seconds{file=~".*sluice.prom"} > 120
        labels: {severity: warning}
        annotations:
          summary: 'sluice-stat.timer on {{ $labels.instance }} has stopped, so no other alert can fire'

      - alert: SluiceProcessDown
        expr: sluice_up{program=~"pvfs2-server|pvfs2-client.*|pvfs2fuse"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.program }} on {{ $labels.instance }} does not answer'

      - alert: SluiceServerGone
        expr: >
          max by (instance) (max_over_time(sluice_up{program="pvfs2-server"}[1d]))
          unless max by (instance) (sluice_up{program="pvfs2-server"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: 'The server on {{ $labels.instance }} has ended, or is no longer on Sluice'

      - alert: SluicePortDown
        expr: max by (instance, port) (sluice_port_up) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.port }} on {{ $labels.instance }} is down'

      - alert: SluiceRailLost
        expr: sum by (instance) (sluice_lost_rails) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has lost a rail; sluice stat there names its ports'

      # OrangeFS's server cancels an operation after 30 seconds, so only a scrape or two see it.
      - alert: SluiceOperationStuck
        expr: max by (instance, peer) (max_over_time(sluice_oldest_operation_seconds[2m])) >= 10
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has waited long for {{ $labels.peer }}'

      - alert: SluiceLinksBreaking
        expr: sum by (instance) (increase(sluice_resumes_total[10m])) > 3
        labels: {severity: warning}
        annotations:
          summary: 'Links of {{ $labels.instance }} keep breaking, though nothing has failed for it'

      - alert: SluiceConnectionsFailing
        expr: sum by (instance) (increase(sluice_link_failures_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: 'Connections of {{ $labels.instance }} have failed; its log says why'

      - alert: SluiceKeyRefused
        expr: sum by (instance) (increase(sluice_key_refusals_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} and a peer do not have the same key; sluice stat there names the peer'

      - alert: SluicePeersRefused
        expr: sum by (instance) (increase(sluice_refused_peers_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} has turned peers away; its log says why'

      - alert: SluiceLockLimitLow
        expr: >
          min by (instance) (sluice_pinned_limit_bytes{program="pvfs2-server"}) < 32 * 1024 * 1024
          or sum by (instance) (increase(sluice_memory_waits_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.instance }} is short of lockable memory; raise LimitMEMLOCK'

      - alert: SluiceFlood
        expr: >
          sum by (instance, host) (rate(sluice_host_requests_total[2m])) > 1000
          and sum by (instance, host) (rate(sluice_host_requests_total[2m]))
            > on (instance) group_left 0.9 * sum by (instance) (rate(sluice_host_requests_total[2m]))
          and on (instance) count by (instance) (rate(sluice_host_requests_total[2m]) > 0) > 1
        for: 5m
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.host }} makes nearly all requests to {{ $labels.instance }}'

      - alert: SluiceStockPeers
        expr: sum by (instance) (sluice_stock_peers) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: '{{ $labels.instance }} has peers that are still on the stock method'
