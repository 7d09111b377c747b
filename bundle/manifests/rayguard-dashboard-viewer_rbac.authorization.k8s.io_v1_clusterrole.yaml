apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: rayguard-dashboard-viewer
rules:
- apiGroups:
  - ray.io
  resources:
  - rayclusters/dashboard
  - rayjobs/dashboard
  - rayservices/dashboard
  verbs:
  - get
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesses
  - rayruns
  verbs:
  - get
  - list
  - watch
