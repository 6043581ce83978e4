# promtool test rules alerts_test.yaml
# Each case starts with what must stay quiet, such as a restart or one crash.
rule_files: [alerts.yaml]
tests:
  - name: a node that restarts, and then stays down
    interval: 1m
    input_series:
      - {series: 'up{job="kubernetes-pods",instance="a"}', values: 1 0 1 0x10}
      - {series: 'weir_members{job="kubernetes-pods",instance="a"}', values: 1 stale 1 stale}
      - {series: 'up{job="kubernetes-pods",instance="no-weir"}', values: 0x13}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 2m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{alertname="WeirNodeDown"}', value: 1}]
  - name: an embedded peer that is not scraped, and then a split
    interval: 1m
    input_series:
      - {series: 'weir_members{job="weir",instance="a"}', values: 3x4 2x10}
      - {series: 'weir_members{job="weir",instance="b"}', values: 3x4 1x10}
      - {series: 'weir_members{job="weir",instance="another-cluster",namespace="test"}', values: 1x15}
      - {series: 'weir_members{job="weir",instance="c"}', values: 4x15}
      - {series: 'weir_stateless{job="weir",instance="c"}', values: 1x15}
      - {series: 'weir_members{job="weir",instance="d"}', values: 4x15}
      - {series: 'weir_stateless{job="weir",instance="d"}', values: 1x15}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{alertname="WeirClusterSplit"}', value: 1}]
  - name: a hand-over, and then one that never ends
    interval: 1m
    input_series:
      - {series: 'weir_problem{job="weir",instance="a",kind="not_settled"}', values: 1 1 0 1x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 5m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 9m
        exp_samples: [{labels: '{alertname="WeirUnhealthy"}', value: 1}]
  - name: a minute of degraded answers, and then more
    interval: 1m
    input_series:
      - {series: 'weir_degraded_total{job="weir",instance="a"}', values: 0 50x8 60+10x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 6m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 17m
        exp_samples: [{labels: '{alertname="WeirDegraded"}', value: 1}]
  - name: one crash, and then takeovers every few minutes
    interval: 1m
    input_series:
      - {series: 'weir_takeovers_total{job="weir",instance="a"}', values: 0 300x29 600x7 900x7 1200x7 1500x7}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 25m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 55m
        exp_samples: [{labels: '{alertname="WeirRepeatedTakeovers"}', value: 1}]
  - name: lag
    interval: 1m
    input_series:
      - {series: 'weir_replication_lag_seconds{job="weir",instance="a"}', values: 0.01x6 0.5x10}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 6m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples: [{labels: '{alertname="WeirReplicationSlow"}', value: 1}]
  - name: latency
    interval: 1m
    input_series:
      - {series: 'weir_check_duration_seconds_bucket{job="weir",instance="a",le="0.01"}', values: 0+100x12 1200+90x20}
      - {series: 'weir_check_duration_seconds_bucket{job="weir",instance="a",le="1"}', values: 0+100x33}
      - {series: 'weir_check_duration_seconds_bucket{job="weir",instance="a",le="+Inf"}', values: 0+100x33}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 12m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{alertname="WeirChecksSlow"}', value: 1}]
  - name: a rare policy that always denies, and then a busy one
    interval: 1m
    input_series:
      - {series: 'weir_decisions_total{job="weir",instance="a",policy="rare",result="denied"}', values: 0+1x50}
      - {series: 'weir_decisions_total{job="weir",instance="a",policy="api",result="allowed"}', values: 0+600x50}
      - {series: 'weir_decisions_total{job="weir",instance="a",policy="api",result="denied"}', values: 0+60x20 1300+900x30}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 20m}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 45m
        exp_samples: [{labels: '{alertname="WeirPolicyDeniesMost"}', value: 1}]
