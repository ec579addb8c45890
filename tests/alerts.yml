# For `promtool test rules`.
rule_files: [../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'truehz_state{instance="sound", state="in-force"}', values: '1x120'}
      - {series: 'truehz_state{instance="sound", state="overridden"}', values: '0x120'}
      - {series: 'truehz_state{instance="brief", state="drifted"}', values: '1x20 0x100'}
      - {series: 'truehz_state{instance="a", state="restart-pending"}', values: '1x120'}
      - {series: 'truehz_state{instance="p", state="apply-pending"}', values: '1x120'}
      - {series: 'truehz_state{instance="b", state="drifted"}', values: '1x120'}
      - {series: 'truehz_state{instance="c", state="agent-unreachable"}', values: '1x120'}
      - {series: 'truehz_status_timestamp_seconds{instance="sound"}', values: '0+60x120'}
      - {series: 'truehz_status_timestamp_seconds{instance="d"}', values: '0x120'}
      - {series: 'truehz_action_needed{instance="sound", code="floating"}', values: '1x120'}
      - {series: 'truehz_action_needed{instance="e", code="below-base"}', values: '1x120'}
      - {series: 'truehz_fleet_flagged_nodes{flag="zero"}', values: '0x120'}
      - {series: 'truehz_fleet_flagged_nodes{flag="outlier"}', values: '2x120'}
      - {series: 'truehz_action_needed{instance="f", code="over-allocated"}', values: '1x120'}
      - {series: 'truehz_action_needed{instance="g", code="off-sheet"}', values: '1x120'}
      - {series: 'truehz_sheet_deviation_ratio{instance="g"}', values: '-0.3x120'}
      - {series: 'truehz_action_needed{instance="h", code="off-sheet"}', values: '1x120'}
      - {series: 'truehz_sheet_deviation_ratio{instance="h"}', values: '0.4x120'}
      - {series: 'truehz_action_needed{instance="i", code="not-on-sheet"}', values: '1x120'}
      - {series: 'truehz_cpu_steal_ratio{instance="j", cpu="0"}', values: '0.3x120'}
      - {series: 'truehz_cpu_steal_ratio{instance="sound", cpu="0"}', values: '0.02x120'}
      - {series: 'truehz_fleet_up{instance="k"}', values: '0x120'}
      - {series: 'truehz_fleet_up{instance="sound"}', values: '1x120'}
      - {series: 'truehz_fleet_timestamp_seconds{instance="l"}', values: '0x120'}
      - {series: 'truehz_fleet_cluster_flag{flag="mixed-scales"}', values: '1x120'}
      - {series: 'truehz_check_verdict{instance="m", verdict="slow"}', values: '1x120'}
      - {series: 'truehz_check_verdict{instance="brief", verdict="slow"}', values: '0x80 1x20 0x20'}
      - {series: 'truehz_check_verdict{instance="sound", verdict="slow"}', values: '0x120'}
      - {series: 'truehz_check_verdict{instance="sound", verdict="healthy"}', values: '1x120'}
      - {series: 'truehz_check_verdict{instance="n", verdict="unknown"}', values: '1x130'}
      - {series: 'truehz_check_timestamp_seconds{instance="o"}', values: '0x130'}
      - {series: 'truehz_check_timestamp_seconds{instance="sound"}', values: '0+60x130'}
      - {series: 'truehz_cpu_steal_ratio{instance="j", cpu="0", command="check"}', values: '0.3x120'}
    alert_rule_test:
      - alertname: TruehzSlow
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: m, verdict: slow}
            exp_annotations: {summary: "The CPUs are slower than they should be. Run truehz on the machine to see why."}
      - alertname: TruehzCheckUnknown
        eval_time: 125m
        exp_alerts:
          - exp_labels: {instance: "n", verdict: unknown}
            exp_annotations: {summary: "truehz check has given no verdict for an hour. Run it on the machine to see why."}
          - exp_labels: {instance: o}
            exp_annotations: {summary: "truehz check has given no verdict for an hour. Run it on the machine to see why."}
      - alertname: TruehzApplyPending
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: p, state: apply-pending}
            exp_annotations: {summary: "The settings ask for a lower CPU total, which no boot has stored. Run sudo truehz apply on the node."}
      - alertname: TruehzOverAllocated
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: f, code: over-allocated}
            exp_annotations: {summary: "Running jobs hold more than the node's CPU total, now or after a restart. Run truehz status on the node."}
      - alertname: TruehzSlowNode
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: g, code: off-sheet}
            exp_annotations: {summary: "The node is slower than its entry in the sheet, and keeps its own rating."}
      - alertname: TruehzSuspectEntry
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: h, code: off-sheet}
            exp_annotations: {summary: "The node is faster than its entry in the sheet. Check the entry with truehz sheet show."}
      - alertname: TruehzMissingEntry
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: i, code: not-on-sheet}
            exp_annotations: {summary: "The sheet has no entry for this kind of machine."}
      - alertname: TruehzSteal
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: j}
            exp_annotations: {summary: "The hypervisor takes over 10% of the node's CPU time."}
      - alertname: TruehzFleetFailed
        eval_time: 100m
        exp_alerts:
          - exp_labels: {instance: k}
            exp_annotations: {summary: "truehz fleet cannot read the cluster, or has written nothing for an hour."}
          - exp_labels: {instance: l}
            exp_annotations: {summary: "truehz fleet cannot read the cluster, or has written nothing for an hour."}
      - alertname: TruehzFleetMixed
        eval_time: 100m
        exp_alerts:
          - exp_labels: {flag: mixed-scales}
            exp_annotations: {summary: "truehz fleet flags the cluster as mixed-scales."}
      - {alertname: TruehzNotInForce, eval_time: 20m, exp_alerts: []}
      - alertname: TruehzNotInForce
        eval_time: 40m
        exp_alerts:
          - exp_labels: {instance: a, state: restart-pending}
            exp_annotations: {summary: "The CPU total is restart-pending. Run truehz status on the node."}
      - alertname: TruehzDrifted
        eval_time: 50m
        exp_alerts:
          - exp_labels: {instance: b, state: drifted}
            exp_annotations: {summary: "The CPU total is no longer true. Run truehz status on the node."}
      - alertname: TruehzAgentUnreachable
        eval_time: 50m
        exp_alerts:
          - exp_labels: {instance: c, state: agent-unreachable}
            exp_annotations: {summary: "truehz cannot ask Nomad what it goes by."}
      - {alertname: TruehzStale, eval_time: 50m, exp_alerts: []}
      - alertname: TruehzStale
        eval_time: 70m
        exp_alerts:
          - exp_labels: {instance: d}
            exp_annotations: {summary: "truehz status has written nothing for an hour."}
      - alertname: TruehzWarning
        eval_time: 50m
        exp_alerts:
          - exp_labels: {instance: e, code: below-base}
            exp_annotations: {summary: "truehz warns of below-base."}
      - alertname: TruehzFleetFlagged
        eval_time: 70m
        exp_alerts:
          - exp_labels: {flag: outlier}
            exp_annotations: {summary: "truehz fleet flags nodes as outlier."}
