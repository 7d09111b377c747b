apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: rayguard-dashboard-user
rules:
- apiGroups:
  - ray.io
  resources:
  - rayclusters/dashboard
  - rayjobs/dashboard
  - rayservices/dashboard
  verbs:
  - get
  - create
- apiGroups:
  - ray.io
  resources:
  - rayclusters/metrics
  verbs:
  - get
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesses
  - raykeyusages
  - rayruns
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesskeys
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - patch
  - delete
