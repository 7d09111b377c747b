apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: rayguard-app-user
rules:
- apiGroups:
  - ray.io
  resources:
  - rayclusters/apps
  - rayjobs/apps
  - rayservices/apps
  verbs:
  - create
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesses
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesskeys
  verbs:
  - create
  - update
  - patch
  - delete
