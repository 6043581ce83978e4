# These need no particular job name. A cluster is the nodes of one job and namespace.
groups:
  - name: weir-cluster
    rules:
      - alert: WeirUnhealthy
        expr: weir_problem == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has the problem {{ $labels.kind }}. Run weir status, which says what to do."
      - alert: WeirNodeDown
        expr: up == 0 and on (job, instance) last_over_time(weir_members[1d])
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer. The other nodes take over its keys."
      - alert: WeirClusterSplit
        expr: |
          min by (job, namespace) (weir_members unless weir_stateless == 1)
            < count by (job, namespace) (weir_members unless weir_stateless == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Some nodes do not hear each other, so each side admits the whole limit. Check the network, --join and the secret.
      - alert: WeirDegraded
        expr: rate(weir_degraded_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} answers without some keys' usage, so limits are not exact. Run weir status."
      - alert: WeirRepeatedTakeovers
        expr: rate(weir_takeovers_total[10m]) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps taking over from silent nodes. Look for crashes, CPU throttling or packet loss."
      - alert: WeirReplicationSlow
        expr: weir_replication_lag_seconds > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The backups of {{ $labels.instance }} are slow, and so are the checks that wait for them."

  - name: weir-node
    rules:
      - alert: WeirChecksSlow
        expr: histogram_quantile(0.99, rate(weir_check_duration_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One check in 100 on {{ $labels.instance }} takes over 50 ms. Add CPU or nodes."
  - name: weir-policies
    rules:
      - alert: WeirPolicyDeniesMost
        expr: |
          sum by (job, namespace, policy) (rate(weir_decisions_total{result="denied"}[5m]))
            / sum by (job, namespace, policy) (rate(weir_decisions_total[5m])) > 0.5
          and sum by (job, namespace, policy) (rate(weir_decisions_total[5m])) > 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "The policy {{ $labels.policy }} denies over half of its checks: a flood, or too tight a limit. Run weir top."
