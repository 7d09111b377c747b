# This account can read the metrics of this namespace's proxies, and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rayguard-scraper
---
apiVersion: v1
kind: Secret
metadata:
  name: rayguard-scraper
  annotations:
    kubernetes.io/service-account.name: rayguard-scraper
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayguard-scraper
rules:
- apiGroups: [ray.io]
  resources: [rayclusters/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayguard-scraper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rayguard-scraper}
subjects:
- {kind: ServiceAccount, name: rayguard-scraper}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rayguard-proxies
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rayguard-proxy
  podMetricsEndpoints:
  - port: metrics
    scheme: https
    authorization:
      credentials: {name: rayguard-scraper, key: token}
    # Prometheus calls a pod's address, which its certificate does not name.
    tlsConfig: {insecureSkipVerify: true}
