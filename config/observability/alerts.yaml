apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: rayguard
spec:
  groups:
  - name: rayguard
    rules:
    - alert: RayguardOperatorDown
      expr: absent(up{job="rayguard-metrics"} == 1)
      for: 5m
      labels: {severity: critical}
      annotations:
        summary: "No replica of the operator answers, so no Ray pod can start."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardoperatordown
    - alert: RayguardNotReconciling
      expr: count(up{job="rayguard-metrics"} == 1) unless count(leader_election_master_status{job="rayguard-metrics"} == 1)
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: "The operator runs, but no replica is the leader."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardnotreconciling
    - alert: RayguardAdmissionErrors
      expr: sum(rate(rayguard_admissions_total{result="error"}[5m])) > 0
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: "The webhooks fail, so Ray pods or clusters are refused."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardadmissionerrors
    - alert: RayguardPolicyUnusable
      expr: sum by (reason) (rayguard_policies{condition="Ready", status="False"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "A RayGuardPolicy is not usable: {{ $labels.reason }}."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardpolicyunusable
    - alert: RayguardClusterNotIsolated
      expr: sum by (reason) (rayguard_clusters{condition="NetworkIsolated", status="False", reason!="Disabled"}) > 0
      for: 10m
      labels: {severity: critical}
      annotations:
        summary: "{{ $value }} Ray clusters are open to the pod network: {{ $labels.reason }}."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardclusternotisolated
    - alert: RayguardClusterFailing
      expr: sum by (reason) (rayguard_clusters{condition="Ready", reason=~"WriteFailed|NameConflict|ProxyFailed|RouteRejected|CertificateFailed"}) > 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: "{{ $value }} Ray clusters cannot become ready: {{ $labels.reason }}."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardclusterfailing
    - alert: RayguardCertificateExpiring
      expr: min(rayguard_certificate_earliest_expiry_timestamp_seconds) - time() < 7 * 86400
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: "A certificate that a Ray pod or a proxy uses expires within a week."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardcertificateexpiring
    - alert: RayguardProxyCannotReview
      expr: sum(rate(rayguard_proxy_requests_total{result="review_failed"}[5m])) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: "Proxies cannot ask the API server, so users cannot get in."
        runbook_url: https://github.com/rayguard/rayguard/blob/main/docs/operations.md#rayguardproxycannotreview
