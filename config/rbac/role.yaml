---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-operator
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  - secrets
  - serviceaccounts
  - services
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - ""
  resourceNames:
  - kube-dns
  - kubernetes
  resources:
  - endpoints
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - limitranges
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - patch-as-granted
  - watch
- apiGroups:
  - ""
  resources:
  - pods/resize
  verbs:
  - patch-as-granted
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - create
  - list
  - watch
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - rayguard-autoscalers
  - rayguard-creators
  - rayguard-head-services
  - rayguard-hosts
  - rayguard-keys
  - rayguard-network
  - rayguard-pod-names
  - rayguard-proxy-pods
  - rayguard-proxy-workloads
  - rayguard-ray-pods
  - rayguard-records
  - rayguard-rules
  resources:
  - validatingadmissionpolicies
  - validatingadmissionpolicybindings
  verbs:
  - delete
  - get
  - update
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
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
  - config.openshift.io
  resourceNames:
  - cluster
  resources:
  - apiservers
  - authentications
  - consoles
  - ingresses
  - proxies
  verbs:
  - list
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - backendtlspolicies
  - httproutes
  - tlsroutes
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - gateway.networking.k8s.io
  resources:
  - gatewayclasses
  - gateways
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingressclasses
  verbs:
  - list
  - watch
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  - networkpolicies
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - policy.networking.k8s.io
  resources:
  - adminnetworkpolicies
  - clusternetworkpolicies
  verbs:
  - list
  - watch
- apiGroups:
  - ray.io
  resources:
  - rayclusters
  verbs:
  - get
  - list
  - patch-as-granted
  - watch
- apiGroups:
  - ray.io
  resources:
  - raycronjobs
  verbs:
  - get
- apiGroups:
  - ray.io
  resources:
  - rayjobs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ray.io
  resources:
  - rayservices
  verbs:
  - list
  - watch
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesses
  - rayguardsessions
  - rayguardsites
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesses/status
  - rayaccesskeys/status
  - rayaccessrevocations/status
  - rayguardpolicies/status
  verbs:
  - update
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesskeys
  - rayaccessrevocations
  verbs:
  - delete
  - get
  - list
  - watch
- apiGroups:
  - rayguard.io
  resources:
  - rayguardpolicies
  verbs:
  - create
  - list
  - watch
- apiGroups:
  - rayguard.io
  resources:
  - raykeyusages
  verbs:
  - create
  - get
  - update
- apiGroups:
  - rayguard.io
  resources:
  - rayruns
  verbs:
  - create
  - delete
  - get
  - list
  - record
  - update
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterrolebindings
  - rolebindings
  - roles
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - clusterroles
  verbs:
  - list
  - watch
- apiGroups:
  - rbac.authorization.k8s.io
  resourceNames:
  - rayguard-dedicated-proxy
  - rayguard-token-reviewer
  resources:
  - clusterroles
  verbs:
  - bind
- apiGroups:
  - route.openshift.io
  resources:
  - routes
  verbs:
  - create
  - delete
  - get
  - list
  - update
  - watch
- apiGroups:
  - route.openshift.io
  resources:
  - routes/custom-host
  verbs:
  - create
  - update
