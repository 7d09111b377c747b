# Not in the bundle, because these kinds need the Prometheus operator.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rayguard-system
resources:
- alerts.yaml
- monitors.yaml
configMapGenerator:
- name: rayguard-dashboard
  files: [dashboard.json]
  options:
    disableNameSuffixHash: true
    labels: {grafana_dashboard: "1"}
