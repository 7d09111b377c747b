# The operator binds these two to each Shared proxy: the first everywhere, the second in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-shared-proxy
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [get]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, rolebindings, roles]
  verbs: [list, watch]
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [get, list, watch]
- apiGroups: [rayguard.io]
  resources: [rayaccessrevocations]
  verbs: [get]
- apiGroups: [rayguard.io]
  resources: [rayruns]
  verbs: [get, list, watch, create, update, record]
- apiGroups: [rayguard.io]
  resources: [raykeyusages]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-route-reader
rules:
- apiGroups: [rayguard.io]
  resources: [rayguardsessions]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [rayguard.io]
  resources: [rayguardsites]
  verbs: [list, watch]
---
# The operator binds these two to each Dedicated proxy: the first everywhere, the second in its own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-token-reviewer
rules:
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-dedicated-proxy
rules:
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys, rayaccessrevocations]
  verbs: [get]
