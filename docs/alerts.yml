# Prometheus alert rules for muster. metrics.md says what each metric is.
groups:
  - name: muster
    rules:
      - alert: MusterAgentUnscraped
        expr: up{job="muster"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "The agent at {{ $labels.instance }} does not answer. While a master is down, it raises no alert."

      - alert: MusterAgentNotReady
        expr: muster_ready == 0
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} is not ready. Run 'muster why' there."

      - alert: MusterHubDown
        expr: max by (site, role) (muster_hubs{presence="down"}) > 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "A {{ $labels.role }} of site {{ $labels.site }} is out of reach. See 'muster status'."

      - alert: MusterSiteMinionsDown
        expr: |
          max by (site) (
            sum without (presence) (muster_minions{presence="down"}) / sum without (presence) (muster_minions)
          ) > 0.1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the minions of site {{ $labels.site }} are down."

      - alert: MusterTargetsLost
        expr: muster_open_targets{outcome="lost"} > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value }} targets may have run a job and have not said so. See 'muster job list'."

      - alert: MusterJobsFailing
        expr: |
          sum(increase(muster_outcomes_total{outcome=~"failed|interrupted|refused"}[30m]))
            / sum(increase(muster_outcomes_total[30m])) > 0.2
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $value | humanizePercentage }} of targets failed in the last half hour."

      - alert: MusterResultsSlow
        expr: histogram_quantile(0.9, rate(muster_result_transit_seconds_bucket[15m])) > 5
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "A tenth of the results of {{ $labels.instance }} spend over {{ $value | humanizeDuration }} on the way."

      - alert: MusterWriteBacklog
        expr: muster_write_backlog_bytes > 64 * 1024 * 1024
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "The disk of {{ $labels.instance }} does not keep up with the results."

      - alert: MusterResultsHeld
        expr: muster_minion_outbox_results > 0
        for: 30m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} holds results that their master has not acknowledged."

      - alert: MusterReturnerBehind
        expr: muster_returner_lag_seconds > 600
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "Returner {{ $labels.returner }} of {{ $labels.instance }} is {{ $value | humanizeDuration }} behind."

      - alert: MusterEventLoopStalls
        expr: rate(muster_event_loop_delay_seconds_sum[5m]) > 0.5
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} is held up more than half of the time. It may be starved of CPU."

      - alert: MusterWarning
        expr: muster_warnings > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.instance }} warns of a clone, a conflict or a setting. See 'muster status' there."
