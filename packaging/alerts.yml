# For the metrics of truehz-check.timer, truehz-status.timer and `truehz fleet --format prometheus`. Each waits for two
# or more runs.
groups:
  - name: truehz
    rules:
      - alert: TruehzSlow
        expr: truehz_check_verdict{verdict="slow"} == 1
        for: 30m
        annotations:
          summary: "The CPUs are slower than they should be. Run truehz on the machine to see why."
      - alert: TruehzCheckUnknown
        expr: truehz_check_verdict{verdict="unknown"} == 1 or time() - truehz_check_timestamp_seconds > 3600
        for: 1h
        annotations:
          summary: "truehz check has given no verdict for an hour. Run it on the machine to see why."
      - alert: TruehzNotInForce
        expr: truehz_state{state=~"not-applied|not-loaded|overridden|restart-pending|registering"} == 1
        for: 30m
        annotations:
          summary: "The CPU total is {{ $labels.state }}. Run truehz status on the node."
      - alert: TruehzApplyPending
        expr: truehz_state{state="apply-pending"} == 1
        for: 30m
        annotations:
          summary: "The settings ask for a lower CPU total, which no boot has stored. Run sudo truehz apply on the node."
      - alert: TruehzDrifted
        expr: truehz_state{state=~"drifted|unconfirmed"} == 1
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
        expr: truehz_action_needed{code=~"below-base|implausible|override-far|sheet-unreachable|differs-from-settings"} == 1
        for: 45m
        annotations:
          summary: "truehz warns of {{ $labels.code }}."
      - alert: TruehzOverAllocated
        expr: truehz_action_needed{code="over-allocated"} == 1
        for: 30m
        annotations:
          summary: "Running jobs hold more than the node's CPU total, now or after a restart. Run truehz status on the node."
      - alert: TruehzSlowNode
        expr: truehz_action_needed{code="off-sheet"} == 1 unless ignoring (code) truehz_sheet_deviation_ratio > 0
        for: 45m
        annotations:
          summary: "The node is slower than its entry in the sheet, and keeps its own rating."
      - alert: TruehzSuspectEntry
        expr: truehz_action_needed{code="off-sheet"} == 1 and ignoring (code) truehz_sheet_deviation_ratio > 0
        for: 45m
        annotations:
          summary: "The node is faster than its entry in the sheet. Check the entry with truehz sheet show."
      - alert: TruehzMissingEntry
        expr: truehz_action_needed{code="not-on-sheet"} == 1
        for: 45m
        annotations:
          summary: "The sheet has no entry for this kind of machine."
      - alert: TruehzSteal
        expr: avg without (cpu, command) (avg_over_time(truehz_cpu_steal_ratio[1h])) > 0.1
        for: 1h
        annotations:
          summary: "The hypervisor takes over 10% of the node's CPU time."
      - alert: TruehzFleetFailed
        expr: truehz_fleet_up == 0 or time() - truehz_fleet_timestamp_seconds > 3600
        for: 30m
        annotations:
          summary: "truehz fleet cannot read the cluster, or has written nothing for an hour."
      - alert: TruehzFleetMixed
        expr: truehz_fleet_cluster_flag == 1
        for: 1h
        annotations:
          summary: "truehz fleet flags the cluster as {{ $labels.flag }}."
      - alert: TruehzFleetFlagged
        expr: truehz_fleet_flagged_nodes > 0
        for: 1h
        annotations:
          summary: "truehz fleet flags nodes as {{ $labels.flag }}."
