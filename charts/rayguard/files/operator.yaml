apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: rayguard-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rayguard-operator
  namespace: rayguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayguard-leader-election
  namespace: rayguard-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - rayguard
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
  name: rayguard-access-manager
rules:
- apiGroups:
  - rayguard.io
  resources:
  - rayaccessrevocations
  verbs:
  - get
  - list
  - create
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  name: rayguard-dashboard-user
rules:
- apiGroups:
  - ray.io
  resources:
  - rayclusters/dashboard
  - rayjobs/dashboard
  - rayservices/dashboard
  verbs:
  - get
  - create
- apiGroups:
  - ray.io
  resources:
  - rayclusters/metrics
  verbs:
  - get
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesses
  - raykeyusages
  - rayruns
  verbs:
  - get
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
  - create
  - update
  - patch
  - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: rayguard-dashboard-viewer
rules:
- apiGroups:
  - ray.io
  resources:
  - rayclusters/dashboard
  - rayjobs/dashboard
  - rayservices/dashboard
  verbs:
  - get
- apiGroups:
  - rayguard.io
  resources:
  - rayaccesses
  - rayruns
  verbs:
  - get
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-route-reader
rules:
- apiGroups:
  - rayguard.io
  resources:
  - rayguardsessions
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - rayguard.io
  resources:
  - rayguardsites
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayguard-token-reviewer
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayguard-leader-election
  namespace: rayguard-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rayguard-leader-election
subjects:
- kind: ServiceAccount
  name: rayguard-operator
  namespace: rayguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rayguard-operator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rayguard-operator
subjects:
- kind: ServiceAccount
  name: rayguard-operator
  namespace: rayguard-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: rayguard-operator
  name: rayguard-metrics
  namespace: rayguard-system
spec:
  ports:
  - name: metrics
    port: 8443
    targetPort: 8443
  selector:
    app.kubernetes.io/name: rayguard-operator
---
apiVersion: v1
kind: Service
metadata:
  name: rayguard-webhooks
  namespace: rayguard-system
spec:
  ports:
  - name: webhooks
    port: 443
    targetPort: 9443
  selector:
    app.kubernetes.io/name: rayguard-operator
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: rayguard-operator
  name: rayguard-operator
  namespace: rayguard-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rayguard-operator
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rayguard-operator
    spec:
      containers:
      - args:
        - operator
        - --leader-elect
        - --metrics-bind-address=:8443
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        - name: NODE_IP
          valueFrom:
            fieldRef:
              fieldPath: status.hostIP
        - name: RELATED_IMAGE_RAYGUARD
          value: rayguard-image
        - name: GOGC
          value: "70"
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef:
              divisor: "1"
              resource: limits.memory
        image: rayguard-image
        imagePullPolicy: IfNotPresent
        lifecycle:
          preStop:
            sleep:
              seconds: 5
        livenessProbe:
          httpGet:
            path: /healthz
            port: probes
          periodSeconds: 20
          timeoutSeconds: 5
        name: manager
        ports:
        - containerPort: 9443
          name: webhooks
        - containerPort: 8443
          name: metrics
        - containerPort: 8081
          name: probes
        readinessProbe:
          httpGet:
            path: /readyz
            port: probes
          periodSeconds: 3
          timeoutSeconds: 3
        resources:
          limits:
            cpu: "2"
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /tmp/k8s-webhook-server/serving-certs
          name: serving-cert
          readOnly: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: rayguard-operator
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: rayguard-operator
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: serving-cert
        secret:
          secretName: rayguard-webhooks
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rayguard-operator
  namespace: rayguard-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rayguard-operator
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: rayguard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /connect-pods
  failurePolicy: Fail
  name: connect.rayguard.io
  objectSelector:
    matchLabels:
      rayguard.io/connect: "true"
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /mutate-pods
  failurePolicy: Fail
  name: pods.rayguard.io
  objectSelector:
    matchExpressions:
    - key: ray.io/node-type
      operator: In
      values:
      - head
      - worker
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /add-creator
  failurePolicy: Fail
  name: add-creator.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /add-token
  failurePolicy: Fail
  name: add-token.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - rayclusters
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /keep-creator
  failurePolicy: Ignore
  name: keep-creator.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /keep-token
  failurePolicy: Ignore
  name: keep-token.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - rayclusters
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /admit-key
  failurePolicy: Fail
  name: keys.rayguard.io
  rules:
  - apiGroups:
    - rayguard.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    resources:
    - rayaccesskeys
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: rayguard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /validate-ray
  failurePolicy: Fail
  name: create.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /validate-policy
  failurePolicy: Ignore
  name: policies.rayguard.io
  rules:
  - apiGroups:
    - rayguard.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - rayguardpolicies
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /validate-ray
  failurePolicy: Ignore
  name: update.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 3
