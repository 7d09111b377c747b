apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  name: rayguard-route-reader
rules:
- apiGroups:
  - rayguard.io
  resources:
  - rayguardsessions
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - rayguard.io
  resources:
  - rayguardsites
  verbs:
  - list
  - watch
