apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  name: rayguard-dedicated-proxy
rules:
- apiGroups:
  - authorization.k8s.io
  resources:
  - localsubjectaccessreviews
  verbs:
  - create
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesskeys
  - rayaccessrevocations
  verbs:
  - get
