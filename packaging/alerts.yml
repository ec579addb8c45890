# For the metrics of truehz-status.timer and of `truehz fleet --format prometheus`. Each waits for two or more runs.
groups:
  - name: truehz
    rules:
      - alert: TruehzNotInForce
        expr: truehz_state{state=~"not-applied|overridden|restart-pending"} == 1
        for: 30m
        annotations:
          summary: "The CPU total is {{ $labels.state }}. Run truehz status on the node."
      - alert: TruehzDrifted
        expr: truehz_state{state="drifted"} == 1
        for: 45m
        annotations:
          summary: "The CPU total is no longer true. Run truehz status on the node."
      - alert: TruehzAgentUnreachable
        expr: truehz_state{state="agent-unreachable"} == 1
        for: 45m
        annotations:
          summary: "truehz cannot ask Nomad what it goes by."
      - alert: TruehzStale
        expr: time() - truehz_status_timestamp_seconds > 3600
        for: 5m
        annotations:
          summary: "truehz status has written nothing for an hour."
      - alert: TruehzWarning
        expr: truehz_action_needed{code=~"below-base|implausible|off-sheet|override-far|sheet-unreachable|differs-from-settings"} == 1
        for: 45m
        annotations:
          summary: "truehz warns of {{ $labels.code }}."
      - alert: TruehzFleetFlagged
        expr: truehz_fleet_flagged_nodes > 0
        for: 1h
        annotations:
          summary: "truehz fleet flags nodes as {{ $labels.flag }}."
