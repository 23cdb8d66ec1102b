# For a scrape job named hookkeeper; docs/monitoring.md has one. Every web process reports the
# whole installation, so these rules take the max over instances and never the sum.

groups:
  - name: hookkeeper
    rules:
      - alert: HookkeeperDown
        expr: max(up{job="hookkeeper"}) == 0 or absent(up{job="hookkeeper"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Hookkeeper or its database does not answer, so deliveries are not being stored.
          runbook: docs/runbook.md#database-down

      - alert: HookkeeperProcessDown
        expr: max by (role) (hookkeeper_processes{role=~"worker|scheduler"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No {{ $labels.role }} is running.
          runbook: docs/runbook.md#process-down

      - alert: HookkeeperBacklog
        expr: max by (step) (hookkeeper_oldest_due_seconds) > 300
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Work for {{ $labels.step }} has been due for {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#backlog

      - alert: HookkeeperNewDeadLetters
        expr: max by (source) (delta(hookkeeper_events{state="dead"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Events from {{ $labels.source }} have become dead letters.
          runbook: docs/runbook.md#failure-group

      - alert: HookkeeperRejections
        expr: max by (source) (increase(hookkeeper_rejections_total[10m])) >= 20
        labels: { severity: warning }
        annotations:
          summary: Deliveries to {{ $labels.source }} are being rejected.
          runbook: docs/runbook.md#rejections

      - alert: HookkeeperCircuitOpen
        expr: max by (destination) (hookkeeper_circuit_open) == 1
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The destination {{ $labels.destination }} is not accepting events.
          runbook: docs/runbook.md#circuit-open

      # The conditions that need a source's history, or more than these metrics hold.
      - alert: HookkeeperAlert
        expr: >-
          max by (kind) (hookkeeper_alerts_firing{
            kind=~"failure-rate|held|clock-drift|silent-source|reconciliation-.*|disk-full|alerts-undelivered"
          }) > 0
        labels: { severity: warning }
        annotations:
          summary: Hookkeeper's {{ $labels.kind }} alert is firing. Its page /alerts has the details.
          runbook: docs/runbook.md#{{ $labels.kind }}
