# make docs puts the comments above each role's name and rules into the RBAC reference.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # Bound to each Shared proxy, in all namespaces.
  name: rayguard-shared-proxy
rules:
# Authentication
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
# Authorization
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# Ray's addresses
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
# Ended jobs' pages
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [get]
# The home page
- apiGroups: [rbac.authorization.k8s.io]
  resources: [clusterroles, rolebindings, roles]
  verbs: [list, watch]
# Keys
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [get, list, watch]
# Ended sessions and streams
- apiGroups: [rayguard.io]
  resources: [rayaccessrevocations]
  verbs: [get]
# The history
- apiGroups: [rayguard.io]
  resources: [rayruns]
  verbs: [get, list, watch, create, update, record]
# The use of keys
- apiGroups: [rayguard.io]
  resources: [raykeyusages]
  verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # Bound to each Shared proxy in the operator's namespace only.
  name: rayguard-route-reader
rules:
# Sessions
- apiGroups: [rayguard.io]
  resources: [rayguardsessions]
  verbs: [get, list, watch, create, update, delete]
# What it serves
- apiGroups: [rayguard.io]
  resources: [rayguardsites]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # Bound to each Dedicated proxy, in all namespaces.
  name: rayguard-token-reviewer
rules:
# Authentication
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  # Bound to each Dedicated proxy in its own namespace only, because that namespace's editors can act as its ServiceAccount.
  name: rayguard-dedicated-proxy
rules:
# Authorization
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
# Keys, and ended sessions and streams
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys, rayaccessrevocations]
  verbs: [get]
