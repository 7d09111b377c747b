# make docs puts the comments above each role's name and rules into the RBAC reference.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rayguard-operator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rayguard-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rayguard-operator}
subjects:
- {kind: ServiceAccount, name: rayguard-operator}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayguard-leader-election
rules:
# Leader election
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
# Only the Lease `rayguard`
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [rayguard]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayguard-leader-election
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rayguard-leader-election}
subjects:
- {kind: ServiceAccount, name: rayguard-operator}
