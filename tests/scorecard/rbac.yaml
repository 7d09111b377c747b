# What the live test may do. None of this is in the bundle.
apiVersion: v1
kind: Namespace
metadata:
  name: rayguard-scorecard
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: scorecard
  namespace: rayguard-scorecard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-scorecard
rules:
- apiGroups: [rayguard.io]
  resources: [rayguardpolicies]
  verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rayguard-scorecard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rayguard-scorecard}
subjects:
- {kind: ServiceAccount, name: scorecard, namespace: rayguard-scorecard}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: scorecard
  namespace: rayguard-scorecard
rules:
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs]
  verbs: [create, delete]
- apiGroups: [rayguard.io]
  resources: [rayaccesses, rayruns]
  verbs: [get]
- apiGroups: [rayguard.io]
  resources: [rayaccesskeys]
  verbs: [get, create, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: scorecard
  namespace: rayguard-scorecard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: scorecard}
subjects:
- {kind: ServiceAccount, name: scorecard, namespace: rayguard-scorecard}
