apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  creationTimestamp: null
  name: rayguard-shared-proxy
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ray.io
  resources:
  - rayjobs
  verbs:
  - get
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  - rolebindings
  - roles
  verbs:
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
- apiGroups:
  - rayguard.io
  resources:
  - rayaccessrevocations
  verbs:
  - get
- apiGroups:
  - rayguard.io
  resources:
  - rayruns
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - record
- apiGroups:
  - rayguard.io
  resources:
  - raykeyusages
  verbs:
  - get
  - create
  - update
