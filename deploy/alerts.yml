# Each alert has a warning and a critical level. Its `query` finds the sessions: run it with `keepline psql -c`.
groups:
  - name: keepline
    rules:
      # increase() misses the first event of a series that is born at 1, and some alerts must fire on one event.
      - record: keepline:call_errors:increase10m
        expr: >-
          (keepline_call_errors_total unless keepline_call_errors_total offset 10m)
          or increase(keepline_call_errors_total[10m])
      - record: keepline:reply_verdicts:increase10m
        expr: >-
          (keepline_reply_verdicts_total unless keepline_reply_verdicts_total offset 10m)
          or increase(keepline_reply_verdicts_total[10m])

      # What a new checkpoint cannot free fills the budget, so core facts are about to be left out.
      - alert: KeeplineBudgetPressure
        expr: >-
          1 - sum(rate(keepline_budget_pressure_bucket{le="0.5"}[10m]))
          / sum(rate(keepline_budget_pressure_count[10m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Pins, tools, facts and state take over half of the budget in more than 10% of builds.
          action: &budgetPressureAction Raise max_input_tokens, or trim the system prompt and the tool schemas.
          query: &budgetPressureQuery >-
            SELECT tenant, session_id, budget_pressure, budget, active_facts FROM keepline.session_overview
            WHERE budget_pressure >= 0.5 AND updated_at > now() - interval '1 hour'
            ORDER BY budget_pressure DESC LIMIT 20
      - alert: KeeplineBudgetPressure
        expr: >-
          1 - sum(rate(keepline_budget_pressure_bucket{le="0.6"}[10m]))
          / sum(rate(keepline_budget_pressure_count[10m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Pins, tools, facts and state take over 60% of the budget in more than 10% of builds.
          action: *budgetPressureAction
          query: *budgetPressureQuery

      - alert: KeeplineBudgetRefusals
        expr: sum(keepline:call_errors:increase10m{reason=~"BUDGET_EXCEEDED|PINS_EXCEED_BUDGET"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A call was refused because what it requires does not fit the budget.
          action: &budgetRefusalsAction Raise max_input_tokens, or release pins. The caller's error has the numbers.
          query: &budgetRefusalsQuery >-
            SELECT tenant, session_id, budget_refused_at, budget FROM keepline.session_overview
            WHERE budget_refused_at > now() - interval '1 hour'
            ORDER BY budget_refused_at DESC LIMIT 20
      - alert: KeeplineBudgetRefusals
        expr: >-
          sum(rate(keepline_call_errors_total{reason=~"BUDGET_EXCEEDED|PINS_EXCEED_BUDGET"}[10m]))
          / sum(rate(keepline_call_seconds_count{method=~"BuildContext|AppendMessages|OpenSession|ChatCompletions"}[10m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 1% of builds and writes are refused for their budget.
          action: *budgetRefusalsAction
          query: *budgetRefusalsQuery

      - alert: KeeplineUncoveredMessages
        expr: sum(rate(keepline_uncovered_builds_total[10m])) / sum(rate(keepline_builds_total[10m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than 5% of builds leave out messages that are not yet facts or summaries.
          action: &uncoveredMessagesAction Check that a worker runs and keeps up. The messages are safe in the log.
          query: &uncoveredMessagesQuery >-
            SELECT tenant, session_id, uncovered_messages, pending_messages, worker_error FROM keepline.session_overview
            WHERE uncovered_messages > 0 AND pending_messages > 0
            ORDER BY uncovered_messages DESC LIMIT 20
      - alert: KeeplineUncoveredMessages
        expr: sum(rate(keepline_uncovered_builds_total[10m])) / sum(rate(keepline_builds_total[10m])) > 0.25
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: More than 25% of builds leave out messages that are not yet facts or summaries.
          action: *uncoveredMessagesAction
          query: *uncoveredMessagesQuery

      - alert: KeeplineWorkerLag
        expr: max(keepline_worker_lag_seconds) > 1800
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A message that is due has waited 30 minutes for the worker.
          action: &workerLagAction >-
            Add workers or raise KEEPLINE_WORKER_CONCURRENCY, unless worker_error gives another cause.
          query: &workerLagQuery >-
            SELECT tenant, session_id, pending_messages, worker_error, updated_at FROM keepline.session_overview
            WHERE pending_messages > 0
            ORDER BY pending_messages DESC LIMIT 20
      - alert: KeeplineWorkerLag
        expr: max(keepline_worker_lag_seconds) > 7200
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A message that is due has waited 2 hours for the worker.
          action: *workerLagAction
          query: *workerLagQuery

      - alert: KeeplineWorkerFailures
        expr: sum by (cause) (increase(keepline_worker_failures_total[15m])) > 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Worker jobs are failing ({{ $labels.cause }}).
          action: &workerFailuresAction >-
            Check the model's server and key. Embedding failures show only in the worker's log.
          query: &workerFailuresQuery >-
            SELECT tenant, session_id, worker_failures, worker_error FROM keepline.session_overview
            WHERE worker_failures > 0
            ORDER BY worker_failures DESC LIMIT 20
      - alert: KeeplineWorkerFailures
        expr: sum by (cause) (increase(keepline_worker_failures_total[15m])) > 3
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: Worker jobs have been failing for an hour ({{ $labels.cause }}).
          action: *workerFailuresAction
          query: *workerFailuresQuery

      - alert: KeeplineRefusedQuotes
        expr: >-
          sum(increase(keepline_extracted_facts_total{outcome!="proven"}[30m]))
          / (sum(increase(keepline_extracted_facts_total[30m])) >= 20) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: More than 25% of the extractor's facts fail the evidence check.
          action: &refusedQuotesAction None of them is stored, so sessions lack facts. Use a stronger extractor model.
          query: &refusedQuotesQuery >-
            SELECT tenant, session_id, turns, active_facts FROM keepline.session_overview
            WHERE messages > pending_messages AND updated_at > now() - interval '1 hour'
            ORDER BY active_facts::float / greatest(turns, 1) LIMIT 20
      - alert: KeeplineRefusedQuotes
        expr: >-
          sum(increase(keepline_extracted_facts_total{outcome!="proven"}[30m]))
          / (sum(increase(keepline_extracted_facts_total[30m])) >= 20) > 0.75
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: More than 75% of the extractor's facts fail the evidence check.
          action: *refusedQuotesAction
          query: *refusedQuotesQuery

      - alert: KeeplineErrors
        expr: sum(keepline:call_errors:increase10m{reason="INTERNAL"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A call failed on a fault in Keepline.
          action: &errorsAction >-
            Look for "fault" and "database unavailable" in the log. The query lists the sessions in use.
          query: &errorsQuery >-
            SELECT tenant, session_id, messages, updated_at FROM keepline.session_overview
            WHERE updated_at > now() - interval '1 hour'
            ORDER BY updated_at DESC LIMIT 20
      - alert: KeeplineErrors
        expr: >-
          sum(rate(keepline_call_errors_total{reason=~"INTERNAL|DATABASE_UNAVAILABLE"}[5m]))
          / sum(rate(keepline_call_seconds_count[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: More than 2% of calls fail on the server's side.
          action: *errorsAction
          query: *errorsQuery

      - alert: KeeplineOverload
        expr: >-
          sum(rate(keepline_call_errors_total{reason="OVERLOADED"}[5m]))
          / sum(rate(keepline_call_seconds_count[5m])) > 0.001
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Servers are shedding calls.
          action: &overloadAction Add replicas, or find the caller that is looping.
          query: &overloadQuery >-
            SELECT tenant, session_id, messages, turns FROM keepline.session_overview
            WHERE updated_at > now() - interval '1 hour'
            ORDER BY messages DESC LIMIT 20
      - alert: KeeplineOverload
        expr: >-
          sum(rate(keepline_call_errors_total{reason="OVERLOADED"}[5m]))
          / sum(rate(keepline_call_seconds_count[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Servers are shedding more than 5% of calls.
          action: *overloadAction
          query: *overloadQuery

      - alert: KeeplineLatency
        expr: >-
          histogram_quantile(0.99, sum by (method, le)
          (rate(keepline_call_seconds_bucket{method=~"BuildContext|AppendMessages|CheckReply"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The slowest 1% of {{ $labels.method }} calls take over 250 ms.
          action: &latencyAction Check the load on Postgres and the replicas. Semantic recall adds the embedder's time.
          query: &latencyQuery >-
            SELECT tenant, session_id, history_tokens, budget FROM keepline.session_overview
            WHERE updated_at > now() - interval '1 hour'
            ORDER BY history_tokens DESC LIMIT 20
      - alert: KeeplineLatency
        expr: >-
          histogram_quantile(0.99, sum by (method, le)
          (rate(keepline_call_seconds_bucket{method=~"BuildContext|AppendMessages|CheckReply"}[5m]))) > 2
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The slowest 1% of {{ $labels.method }} calls take over 2 s.
          action: *latencyAction
          query: *latencyQuery

      - alert: KeeplineDatabaseDown
        expr: keepline_database_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Postgres."
          action: &databaseDownAction >-
            Keepline reconnects by itself. Afterwards, the query lists the sessions that were interrupted.
          query: &databaseDownQuery >-
            SELECT tenant, session_id, pending_messages, updated_at FROM keepline.session_overview
            WHERE updated_at > now() - interval '1 hour'
            ORDER BY updated_at DESC LIMIT 20
      - alert: KeeplineDatabaseDown
        expr: max(keepline_database_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica can reach Postgres.
          action: *databaseDownAction
          query: *databaseDownQuery

      - alert: KeeplineProcessDown
        expr: up{job="keepline"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its alerts are silent."
          action: &processDownAction Restart it. If it is a worker, the query lists the sessions that wait.
          query: &processDownQuery >-
            SELECT tenant, session_id, pending_messages, updated_at FROM keepline.session_overview
            WHERE pending_messages > 0
            ORDER BY updated_at LIMIT 20
      - alert: KeeplineProcessDown
        expr: absent(up{job="keepline"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No Keepline process answers.
          action: *processDownAction
          query: *processDownQuery

      - alert: KeeplineBlockedReplies
        expr: sum(keepline:reply_verdicts:increase10m{action="block"}) > 0
        labels: {severity: warning}
        annotations:
          summary: A guard blocked a reply.
          action: &blockedRepliesAction A person should read the drafts in keepline.flagged_replies.
          query: &blockedRepliesQuery >-
            SELECT tenant, session_id, flagged_replies, updated_at FROM keepline.session_overview
            WHERE flagged_replies > 0
            ORDER BY updated_at DESC LIMIT 20
      - alert: KeeplineBlockedReplies
        expr: sum(keepline:reply_verdicts:increase10m{action="block"}) >= 10
        labels: {severity: critical}
        annotations:
          summary: Guards blocked 10 or more replies in 10 minutes.
          action: *blockedRepliesAction
          query: *blockedRepliesQuery
