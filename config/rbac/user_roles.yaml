# make docs puts the comments above each role's name and rules into the RBAC reference.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # This role is aggregated into `view`.
  name: rayguard-dashboard-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
# Read-only access
- apiGroups: [ray.io]
  resources: [rayclusters/dashboard, rayjobs/dashboard, rayservices/dashboard]
  verbs: [get]
# URLs and the history
- apiGroups: [rayguard.io]
  resources: [rayaccesses, rayruns]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # This role is aggregated into `edit` and `admin`.
  name: rayguard-dashboard-user
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
# Full access
- apiGroups: [ray.io]
  resources: [rayclusters/dashboard, rayjobs/dashboard, rayservices/dashboard]
  verbs: [get, create]
# Scraping Dedicated proxies
- apiGroups: [ray.io]
  resources: [rayclusters/metrics]
  verbs: [get]
# URLs, the use of keys, and the history
- apiGroups: [rayguard.io]
  resources: [rayaccesses, raykeyusages, rayruns]
  verbs: [get, list, watch]
# Keys
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # This role is aggregated into `edit` and `admin`.
  name: rayguard-app-user
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
# Published ports
- apiGroups: [ray.io]
  resources: [rayclusters/apps, rayjobs/apps, rayservices/apps]
  verbs: [create]
# URLs
- apiGroups: [rayguard.io]
  resources: [rayaccesses]
  verbs: [get, list, watch]
# The user's own keys
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # This role is aggregated into `admin`.
  name: rayguard-access-manager
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
# `kubectl rayguard revoke`
- apiGroups: [rayguard.io]
  resources: [rayaccessrevocations]
  verbs: [get, list, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # Bind this role to viewers who need keys, such as those whose kubeconfig has no token. A key never grants more than its creator may do.
  name: rayguard-key-creator
rules:
# The user's own keys
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # Bind this role to the ServiceAccount of your Prometheus.
  name: rayguard-metrics-reader
rules:
# Scraping
- nonResourceURLs: [/metrics]
  verbs: [get]
