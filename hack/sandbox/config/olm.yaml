# OLM's two operators, from local images. Its package server only feeds consoles, and is left out.
apiVersion: v1
kind: Namespace
metadata:
  name: olm
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: olm
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: default, namespace: olm}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: olm
  namespace: olm
spec:
  selector:
    matchLabels: {app: olm}
  template:
    metadata:
      labels: {app: olm}
    spec:
      containers:
      - name: olm
        image: registry.sandbox.test:5000/olm:local
        command: [/bin/olm, --namespace=olm, --writeStatusName=]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
  namespace: olm
spec:
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
    spec:
      containers:
      - name: catalog
        image: registry.sandbox.test:5000/olm:local
        command:
        - /bin/catalog
        - --namespace=olm
        - --writeStatusName=
        - --opmImage=registry.sandbox.test:5000/opm:local
        - --util-image=registry.sandbox.test:5000/olm:local
        - --set-workload-user-id=true
