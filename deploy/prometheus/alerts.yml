# These need only the light form's series, whether scraped or sent by remote write.
groups:
  - name: vitals-fleet
    rules:
      # One alert for each cause, however many nodes have it.
      - alert: VitalsNodesUnhealthy
        expr: vitals_nodes_with_finding{verdict="unhealthy"} > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} stands against {{ $value }} of the nodes"
          description: "'vitals nodes' lists them, with the next action."

      - alert: VitalsFaultyNodeInService
        expr: >
          vitals_node_verdict{verdict="unhealthy"}
          unless ignoring (verdict, state) vitals_node_drained
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} is unhealthy, and Vitals has not drained it"
          description: "'vitals node {{ $labels.node }}' shows the findings."

      - alert: VitalsNodesUnknown
        expr: vitals_nodes_with_finding{verdict="unknown"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.code }} keeps Vitals from judging {{ $value }} of the nodes"
          description: "'vitals nodes --verdict unknown' lists them."

      - alert: VitalsMuchOfFleetUnfit
        expr: >
          sum without (verdict) (vitals_nodes{verdict=~"unhealthy|unknown"})
          / sum without (verdict) (vitals_nodes) > 0.05
          and sum without (verdict) (vitals_nodes{verdict=~"unhealthy|unknown"}) >= 3
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the nodes are unhealthy or unknown"
          description: "Look for a shared cause at the top of 'vitals nodes'."

      - alert: VitalsBrakeOn
        expr: vitals_brake_on == 1
        labels: {severity: critical}
        annotations:
          summary: The drain brake is on, so failing nodes stay in service
          description: "'vitals brake' says why. Mend or mute the cause, or release it."

  - name: vitals-collector
    rules:
      # With several clusters in one Prometheus, write one of these for each.
      - alert: VitalsCollectorAbsent
        expr: absent_over_time(vitals_build_info[5m])
        labels: {severity: critical}
        annotations:
          summary: Nothing has come from the Vitals collector for five minutes
          description: Nodes still judge themselves, and keep their reports until it is back.

      - alert: VitalsStoreFailing
        expr: vitals_storing == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The collector cannot store reports
          description: Its log names the cause, which is most often a full disk.

      - alert: VitalsReportsRefused
        expr: increase(vitals_reports_total{outcome="refused"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The collector has refused reports
          description: Its log names the sender and the reason.

      - alert: VitalsAgentsTurnedAway
        expr: increase(vitals_messages_turned_away_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The collector keeps turning agents' messages away
          description: Those agents hold their reports, and their logs say why.

      - alert: VitalsExportBehind
        expr: >
          vitals_export_lag_seconds > 600
          or max_over_time(vitals_export_up[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The exporter {{ $labels.exporter }} is failing or behind"
          description: The collector's log says why. The reports wait in the store.

      # Late and old samples follow from importing old files, so they raise nothing.
      - alert: VitalsExportDropping
        expr: increase(vitals_export_dropped_total{reason!~"too_old|out_of_order"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The exporter {{ $labels.exporter }} has dropped data: {{ $labels.reason }}"
          description: The collector's log says why.

      - alert: VitalsCredentialsExpiring
        expr: vitals_credentials_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "Credentials with the role {{ $labels.role }} expire within 30 days, or have"
          description: "'vitals-collector revoke --list' shows which. Renew or revoke them."

      - alert: VitalsAuthorityExpiring
        expr: vitals_authority_expiry_timestamp_seconds - time() < 90 * 86400
        labels: {severity: critical}
        annotations:
          summary: The collector's authority expires within 90 days
          description: Every node will need new credentials.
