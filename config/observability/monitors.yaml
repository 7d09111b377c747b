# Scrapes use an account that can do nothing else, because a Dedicated proxy, which a tenant could replace, sees its token.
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
kind: ClusterRoleBinding
metadata:
  name: rayguard-scraper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rayguard-metrics-reader}
subjects:
- {kind: ServiceAccount, name: rayguard-scraper}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: rayguard
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rayguard-operator
  endpoints:
  - port: metrics
    scheme: https
    authorization:
      credentials: {name: rayguard-scraper, key: token}
    # The certificate's issuer depends on how rayguard was installed.
    tlsConfig: {insecureSkipVerify: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rayguard-proxies
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels:
      app.kubernetes.io/name: rayguard-proxy
  podMetricsEndpoints:
  - port: metrics
    scheme: https
    authorization:
      credentials: {name: rayguard-scraper, key: token}
    # Each proxy has a CA of its own.
    tlsConfig: {insecureSkipVerify: true}
