# For `promtool test rules`.
rule_files: [../packaging/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'truehz_state{instance="sound", state="in-force"}', values: '1x120'}
      - {series: 'truehz_state{instance="sound", state="overridden"}', values: '0x120'}
      - {series: 'truehz_state{instance="brief", state="drifted"}', values: '1x20 0x100'}
      - {series: 'truehz_state{instance="a", state="restart-pending"}', values: '1x120'}
      - {series: 'truehz_state{instance="b", state="drifted"}', values: '1x120'}
      - {series: 'truehz_state{instance="c", state="agent-unreachable"}', values: '1x120'}
      - {series: 'truehz_status_timestamp_seconds{instance="sound"}', values: '0+60x120'}
      - {series: 'truehz_status_timestamp_seconds{instance="d"}', values: '0x120'}
      - {series: 'truehz_action_needed{instance="sound", code="floating"}', values: '1x120'}
      - {series: 'truehz_action_needed{instance="e", code="below-base"}', values: '1x120'}
      - {series: 'truehz_fleet_flagged_nodes{flag="zero"}', values: '0x120'}
      - {series: 'truehz_fleet_flagged_nodes{flag="outlier"}', values: '2x120'}
    alert_rule_test:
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
