# promtool test rules deploy/alerts_test.yml
# Each check lists every alert that fires, so it also shows that the others stay quiet. A step is one minute.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: A healthy service
    interval: 1m
    input_series:
      - &up {series: 'up{job="keepline"}', values: 1x100}
      - {series: 'keepline_call_seconds_count{method="BuildContext"}', values: 0+1000x90}
      - {series: 'keepline_database_up', values: 1x60}
      - {series: 'keepline_budget_pressure_bucket{le="0.5"}', values: 0+95x60}
      - {series: 'keepline_budget_pressure_bucket{le="0.6"}', values: 0+100x60}
      - {series: 'keepline_budget_pressure_count', values: 0+100x60}
      - {series: 'keepline_builds_total', values: 0+100x60}
      - {series: 'keepline_uncovered_builds_total', values: 0+1x60}
      - {series: 'keepline_worker_lag_seconds', values: 400x60}
      - {series: 'keepline_call_errors_total{method="BuildContext", reason="SESSION_NOT_FOUND"}', values: 0+300x60}
      - {series: 'keepline_reply_verdicts_total{action="review"}', values: 0+5x60}
      - {series: 'keepline_extracted_facts_total{outcome="proven"}', values: 0+9x60}
      - {series: 'keepline_extracted_facts_total{outcome="unproven_quote"}', values: 0+1x60}
    promql_expr_test:
      - expr: &firing 'group by (alertname, severity) (ALERTS{alertstate="firing"})'
        eval_time: 40m
        exp_samples: []

  - name: Budget pressure warns while nothing is refused, then turns critical
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_budget_pressure_bucket{le="0.5"}', values: 0+100x10 1070+70x49}
      - {series: 'keepline_budget_pressure_bucket{le="0.6"}', values: 0+100x40 4070+70x19}
      - {series: 'keepline_budget_pressure_count', values: 0+100x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="KeeplineBudgetPressure", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="KeeplineBudgetPressure", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineBudgetPressure", severity="critical"}', value: 1}

  - name: The very first budget refusal warns, and the warning ends
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_call_seconds_count{method="BuildContext"}', values: 0+1000x90}
      - {series: 'keepline_call_errors_total{method="BuildContext", reason="BUDGET_EXCEEDED"}', values: _x20 1x40}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m, exp_samples: []}
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="KeeplineBudgetRefusals", severity="warning"}', value: 1}
      - {expr: *firing, eval_time: 35m, exp_samples: []}

  - name: Steady budget refusals
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_call_seconds_count{method="BuildContext"}', values: 0+1000x90}
      - {series: 'keepline_call_errors_total{method="BuildContext", reason="PINS_EXCEED_BUDGET"}', values: 0+20x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KeeplineBudgetRefusals", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineBudgetRefusals", severity="critical"}', value: 1}

  - name: Uncovered messages
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_builds_total', values: 0+100x60}
      - {series: 'keepline_uncovered_builds_total', values: 0+10x30 350+50x29}
    promql_expr_test:
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="KeeplineUncoveredMessages", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="KeeplineUncoveredMessages", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineUncoveredMessages", severity="critical"}', value: 1}

  - name: Worker lag counts only when it lasts
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_worker_lag_seconds', values: 9000x2 0x6 2000x19 8000x19}
    promql_expr_test:
      - {expr: *firing, eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="KeeplineWorkerLag", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="KeeplineWorkerLag", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineWorkerLag", severity="critical"}', value: 1}

  - name: One failed job is no alert, and an hour of them is critical
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_worker_failures_total{cause="outage"}', values: 0 1x19 2+1x80}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m, exp_samples: []}
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="KeeplineWorkerFailures", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 95m
        exp_samples:
          - {labels: '{alertname="KeeplineWorkerFailures", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineWorkerFailures", severity="critical"}', value: 1}

  - name: A few refused quotes are too few to judge
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_extracted_facts_total{outcome="unproven_quote"}', values: 0+0.2x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 50m, exp_samples: []}

  - name: Refused quotes
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_extracted_facts_total{outcome="proven"}', values: 0+6x40 240x59}
      - {series: 'keepline_extracted_facts_total{outcome="unproven_quote"}', values: 0+4x99}
    promql_expr_test:
      - expr: *firing
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="KeeplineRefusedQuotes", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="KeeplineRefusedQuotes", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineRefusedQuotes", severity="critical"}', value: 1}

  - name: The first fault warns, and many are critical
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_call_seconds_count{method="BuildContext"}', values: 0+1000x90}
      - {series: 'keepline_call_errors_total{method="BuildContext", reason="INTERNAL"}', values: _x20 1x9 51+50x30}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m, exp_samples: []}
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="KeeplineErrors", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 45m
        exp_samples:
          - {labels: '{alertname="KeeplineErrors", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineErrors", severity="critical"}', value: 1}

  - name: Overload
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_call_seconds_count{method="BuildContext"}', values: 0+1000x90}
      - {series: 'keepline_call_errors_total{method="BuildContext", reason="OVERLOADED"}', values: 0+5x20 200+100x30}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="KeeplineOverload", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="KeeplineOverload", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineOverload", severity="critical"}', value: 1}

  - name: Consolidate may be slow
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_call_seconds_bucket{method="Consolidate", le="1"}', values: 0x60}
      - {series: 'keepline_call_seconds_bucket{method="Consolidate", le="30"}', values: 0+10x60}
      - {series: 'keepline_call_seconds_bucket{method="Consolidate", le="+Inf"}', values: 0+10x60}
    promql_expr_test:
      - {expr: *firing, eval_time: 30m, exp_samples: []}

  - name: Latency
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_call_seconds_bucket{method="BuildContext", le="0.25"}', values: 0+90x60}
      - {series: 'keepline_call_seconds_bucket{method="BuildContext", le="1"}', values: 0+100x20 2090+90x39}
      - {series: 'keepline_call_seconds_bucket{method="BuildContext", le="5"}', values: 0+100x60}
      - {series: 'keepline_call_seconds_bucket{method="BuildContext", le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - expr: *firing
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="KeeplineLatency", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="KeeplineLatency", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineLatency", severity="critical"}', value: 1}

  - name: One replica loses Postgres, then both
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_database_up{instance="a"}', values: 1x4 0x25}
      - {series: 'keepline_database_up{instance="b"}', values: 1x14 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="KeeplineDatabaseDown", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KeeplineDatabaseDown", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineDatabaseDown", severity="critical"}', value: 1}

  - name: One process stops, then all
    interval: 1m
    input_series:
      - {series: 'up{job="keepline", instance="a"}', values: 1x4 0x25}
      - {series: 'up{job="keepline", instance="b"}', values: 1x14 0x15}
    promql_expr_test:
      - {expr: *firing, eval_time: 4m, exp_samples: []}
      - expr: *firing
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="KeeplineProcessDown", severity="warning"}', value: 1}
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="KeeplineProcessDown", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineProcessDown", severity="critical"}', value: 1}

  - name: The very first blocked reply warns, and many are critical
    interval: 1m
    input_series:
      - *up
      - {series: 'keepline_reply_verdicts_total{action="block"}', values: _x20 1x19 3+2x20}
    promql_expr_test:
      - {expr: *firing, eval_time: 19m, exp_samples: []}
      - expr: *firing
        eval_time: 21m
        exp_samples:
          - {labels: '{alertname="KeeplineBlockedReplies", severity="warning"}', value: 1}
      - {expr: *firing, eval_time: 35m, exp_samples: []}
      - expr: *firing
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="KeeplineBlockedReplies", severity="warning"}', value: 1}
          - {labels: '{alertname="KeeplineBlockedReplies", severity="critical"}', value: 1}
