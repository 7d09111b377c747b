apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  name: rayguard-access-manager
rules:
- apiGroups:
  - rayguard.io
  resources:
  - rayaccessrevocations
  verbs:
  - get
  - list
  - create
  - delete
