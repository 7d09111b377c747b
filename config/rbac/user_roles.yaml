apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-dashboard-viewer
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [ray.io]
  resources: [rayclusters/dashboard, rayjobs/dashboard, rayservices/dashboard]
  verbs: [get]
- apiGroups: [rayguard.io]
  resources: [rayaccesses, rayruns]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-dashboard-user
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [ray.io]
  resources: [rayclusters/dashboard, rayjobs/dashboard, rayservices/dashboard]
  verbs: [get, create]
- apiGroups: [ray.io]
  resources: [rayclusters/metrics]
  verbs: [get]
- apiGroups: [rayguard.io]
  resources: [rayaccesses, raykeyusages, rayruns]
  verbs: [get, list, watch]
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-app-user
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [ray.io]
  resources: [rayclusters/apps, rayjobs/apps, rayservices/apps]
  verbs: [create]
- apiGroups: [rayguard.io]
  resources: [rayaccesses]
  verbs: [get, list, watch]
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-access-manager
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
- apiGroups: [rayguard.io]
  resources: [rayaccessrevocations]
  verbs: [get, list, create, delete]
---
# For viewers. A key never grants more than its creator may do.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-key-creator
rules:
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-metrics-reader
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
