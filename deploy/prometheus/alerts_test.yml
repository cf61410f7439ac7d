# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy fleet raises nothing
    interval: 1m
    input_series:
      - {series: 'vitals_build_info{version="1"}', values: 1x60}
      - {series: 'vitals_nodes{verdict="healthy"}', values: 100x60}
      - {series: 'vitals_nodes{verdict="unhealthy"}', values: 0x60}
      - {series: 'vitals_node_verdict{node="n1",verdict="healthy"}', values: 1x60}
      - {series: 'vitals_nodes_with_finding{code="high-load",verdict="degraded"}', values: 9x60}
      - {series: vitals_brake_on, values: 0x60}
      - {series: vitals_messages_turned_away_total, values: 0x10 50x50}
      - {series: vitals_storing, values: 1x10 0 1x50}
      - {series: 'vitals_reports_total{outcome="stored"}', values: 0+100x60}
      - {series: 'vitals_reports_total{outcome="refused"}', values: 7x60}
      - {series: 'vitals_export_up{exporter="vm"}', values: 1x20 0x5 1x40}
      - {series: 'vitals_export_lag_seconds{exporter="vm"}', values: 0x20 0+60x5 0x40}
      - {series: 'vitals_export_dropped_total{exporter="vm",reason="too_old"}', values: 0+5x60}
      - {series: 'vitals_credentials_expiry_timestamp_seconds{role="node"}', values: 3000000x60}
      - {series: vitals_authority_expiry_timestamp_seconds, values: 9000000x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 60m, exp_samples: []}
    alert_rule_test:
      - {alertname: VitalsCollectorAbsent, eval_time: 62m, exp_alerts: []}
      - alertname: VitalsCollectorAbsent
        eval_time: 66m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Nothing has come from the Vitals collector for five minutes
              description: Nodes still judge themselves, and keep their reports until it is back.

  - name: many nodes with one cause are one alert, which ends with the cause
    interval: 1m
    input_series:
      - series: 'vitals_nodes_with_finding{code="xid-79",verdict="unhealthy"}'
        values: 12x5 stale
    alert_rule_test:
      - alertname: VitalsNodesUnhealthy
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, code: xid-79, verdict: unhealthy}
            exp_annotations:
              summary: xid-79 stands against 12 of the nodes
              description: "'vitals nodes' lists them, with the next action."
      - {alertname: VitalsNodesUnhealthy, eval_time: 7m, exp_alerts: []}

  - name: an unhealthy node raises its own alert only while nothing has drained it
    interval: 1m
    input_series:
      - {series: 'vitals_node_verdict{node="n1",verdict="unhealthy"}', values: 1x40}
      - {series: 'vitals_node_verdict{node="n2",verdict="unhealthy"}', values: 1x40}
      - {series: 'vitals_node_drained{node="n2",state="drained"}', values: 1x40}
    alert_rule_test:
      - {alertname: VitalsFaultyNodeInService, eval_time: 20m, exp_alerts: []}
      - alertname: VitalsFaultyNodeInService
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, node: n1, verdict: unhealthy}
            exp_annotations:
              summary: n1 is unhealthy, and Vitals has not drained it
              description: "'vitals node n1' shows the findings."

  - name: a share of the fleet counts, but not one node of a few
    interval: 1m
    input_series:
      - {series: 'vitals_nodes{cluster="big",verdict="healthy"}', values: 90x20}
      - {series: 'vitals_nodes{cluster="big",verdict="unhealthy"}', values: 4x20}
      - {series: 'vitals_nodes{cluster="big",verdict="unknown"}', values: 6x20}
      - {series: 'vitals_nodes{cluster="small",verdict="healthy"}', values: 3x20}
      - {series: 'vitals_nodes{cluster="small",verdict="unhealthy"}', values: 1x20}
    alert_rule_test:
      - alertname: VitalsMuchOfFleetUnfit
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: big}
            exp_annotations:
              summary: 10% of the nodes are unhealthy or unknown
              description: "Look for a shared cause at the top of 'vitals nodes'."

  - name: each trouble of the collector raises its alert
    interval: 1m
    input_series:
      - {series: 'vitals_build_info{version="1"}', values: 1x20}
      - {series: 'vitals_nodes_with_finding{code="node-silent",verdict="unknown"}', values: 2x20}
      - {series: vitals_brake_on, values: 1x20}
      - {series: vitals_storing, values: 0x20}
      - {series: vitals_messages_turned_away_total, values: 0+1x20}
      - {series: 'vitals_reports_total{outcome="refused"}', values: 0x15 1x4}
      - {series: 'vitals_export_lag_seconds{exporter="slow"}', values: 0+60x20}
      - {series: 'vitals_export_up{exporter="slow"}', values: 1x20}
      - {series: 'vitals_export_up{exporter="down"}', values: 1 0x19}
      - {series: 'vitals_export_dropped_total{exporter="slow",reason="expired"}', values: 0x15 9x4}
      - {series: 'vitals_credentials_expiry_timestamp_seconds{role="node"}', values: 2000000x20}
      - {series: vitals_authority_expiry_timestamp_seconds, values: 7000000x20}
    promql_expr_test:
      - expr: count by (alertname, exporter) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="VitalsNodesUnknown"}', value: 1}
          - {labels: '{alertname="VitalsBrakeOn"}', value: 1}
          - {labels: '{alertname="VitalsStoreFailing"}', value: 1}
          - {labels: '{alertname="VitalsReportsRefused"}', value: 1}
          - {labels: '{alertname="VitalsAgentsTurnedAway"}', value: 1}
          - {labels: '{alertname="VitalsExportBehind",exporter="slow"}', value: 1}
          - {labels: '{alertname="VitalsExportBehind",exporter="down"}', value: 1}
          - {labels: '{alertname="VitalsExportDropping",exporter="slow"}', value: 1}
          - {labels: '{alertname="VitalsCredentialsExpiring"}', value: 1}
          - {labels: '{alertname="VitalsAuthorityExpiring"}', value: 1}
