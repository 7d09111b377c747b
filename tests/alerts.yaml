# promtool's tests for config/observability/alerts.yaml. Run them with make test-alerts.
rule_files: [rules.yaml]
tests:
- name: a healthy install is quiet
  interval: 1m
  input_series:
  - series: 'up{job="rayguard-metrics", pod="a"}'
    values: 1x130
  - series: 'up{job="rayguard-metrics", pod="b"}'
    values: 0x130
  - series: 'leader_election_master_status{job="rayguard-metrics", pod="a"}'
    values: 1x130
  - series: 'rayguard_admissions_total{result="refused"}'
    values: 0+5x130
  - series: 'rayguard_admissions_total{result="error"}'
    values: 3x130
  - series: 'rayguard_policies{condition="BrowserSignIn", status="False", reason="SignInNotConfigured"}'
    values: 1x130
  - series: 'rayguard_clusters{condition="NetworkIsolated", status="False", reason="Disabled"}'
    values: 2x130
  - series: 'rayguard_clusters{condition="Ready", status="False", reason="Suspended"}'
    values: 2x130
  - series: 'rayguard_certificate_earliest_expiry_timestamp_seconds'
    values: 9000000x130
  - series: 'rayguard_proxy_requests_total{result="forbidden"}'
    values: 0+5x130
  promql_expr_test:
  - {expr: ALERTS, eval_time: 2h, exp_samples: []}
- name: RayguardOperatorDown
  interval: 1m
  input_series:
  - series: 'up{job="rayguard-metrics", pod="a"}'
    values: 0x130
  alert_rule_test:
  - {alertname: RayguardOperatorDown, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardOperatorDown
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: critical}
- name: RayguardNotReconciling
  interval: 1m
  input_series:
  - series: 'up{job="rayguard-metrics", pod="a"}'
    values: 1x130
  - series: 'leader_election_master_status{job="rayguard-metrics", pod="a"}'
    values: 0x130
  alert_rule_test:
  - {alertname: RayguardNotReconciling, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardNotReconciling
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: warning}
- name: RayguardAdmissionErrors
  interval: 1m
  input_series:
  - series: 'rayguard_admissions_total{result="error"}'
    values: 0+1x130
  alert_rule_test:
  - {alertname: RayguardAdmissionErrors, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardAdmissionErrors
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: critical}
- name: RayguardPolicyUnusable
  interval: 1m
  input_series:
  - series: 'rayguard_policies{condition="Ready", status="False", reason="PolicyInvalid"}'
    values: 1x130
  alert_rule_test:
  - {alertname: RayguardPolicyUnusable, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardPolicyUnusable
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: warning, reason: PolicyInvalid}
- name: RayguardClusterNotIsolated
  interval: 1m
  input_series:
  - series: 'rayguard_clusters{condition="NetworkIsolated", status="False", reason="HostNetwork"}'
    values: 1x130
  - series: 'rayguard_clusters{condition="NetworkIsolated", status="False", reason="NotEnforced"}'
    values: 1x130
  alert_rule_test:
  - {alertname: RayguardClusterNotIsolated, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardClusterNotIsolated
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: critical, reason: HostNetwork}
    - exp_labels: {severity: critical, reason: NotEnforced}
- name: RayguardClusterFailing
  interval: 1m
  input_series:
  - series: 'rayguard_clusters{condition="Ready", status="False", reason="WriteFailed"}'
    values: 1x130
  alert_rule_test:
  - {alertname: RayguardClusterFailing, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardClusterFailing
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: warning, reason: WriteFailed}
- name: RayguardCertificateExpiring
  interval: 1m
  input_series:
  - series: 'rayguard_certificate_earliest_expiry_timestamp_seconds'
    values: 86400x130
  alert_rule_test:
  - {alertname: RayguardCertificateExpiring, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardCertificateExpiring
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: warning}
- name: RayguardProxyCannotReview
  interval: 1m
  input_series:
  - series: 'rayguard_proxy_requests_total{result="review_failed"}'
    values: 0+1x130
  alert_rule_test:
  - {alertname: RayguardProxyCannotReview, eval_time: 3m, exp_alerts: []}
  - alertname: RayguardProxyCannotReview
    eval_time: 2h
    exp_alerts:
    - exp_labels: {severity: warning}
