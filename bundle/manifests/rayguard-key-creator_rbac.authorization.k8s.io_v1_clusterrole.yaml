apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  name: rayguard-key-creator
rules:
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesskeys
  verbs:
  - create
  - update
  - patch
  - delete
