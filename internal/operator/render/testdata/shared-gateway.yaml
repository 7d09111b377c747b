--- # *v1.ServiceAccount
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
--- # *v1.ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rayguard-shared-proxy
subjects:
- kind: ServiceAccount
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
--- # *v1.RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rayguard-route-reader
subjects:
- kind: ServiceAccount
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
--- # *v1.Service
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  internalTrafficPolicy: Cluster
  ports:
  - appProtocol: https
    name: https
    port: 443
    protocol: TCP
    targetPort: 8443
  - name: client
    port: 10001
    protocol: TCP
    targetPort: 10001
  selector:
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
--- # *v1.ConfigMap
data:
  ca.crt: CA
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
--- # *v1.Deployment
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  progressDeadlineSeconds: 300
  replicas: 2
  revisionHistoryLimit: 1
  selector:
    matchLabels:
      rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
    type: RollingUpdate
  template:
    metadata:
      labels:
        app.kubernetes.io/managed-by: rayguard
        app.kubernetes.io/name: rayguard-proxy
        rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
    spec:
      containers:
      - args:
        - proxy
        - --config={"Listen":":8443","AdminListen":":9443","RelayListen":":10001","SecretsDir":"/etc/rayguard/proxy","Drain":5000000000,"ShutdownTimeout":30000000000,"MemoryLimit":536870912,"Hosts":["rayguard-default-proxy-g6uo5qoodfuh","rayguard-default-proxy-g6uo5qoodfuh.rayguard-system","rayguard-default-proxy-g6uo5qoodfuh.rayguard-system.svc","rayguard-default-proxy-g6uo5qoodfuh.rayguard-system.svc.cluster.local"],"Name":"rayguard-default-proxy-g6uo5qoodfuh","Namespace":"rayguard-system","HomeHost":"ray-home-default-g6uo5qoodfuh.ray.rayguard.test","SignIn":"oidc","CallbackHost":"ray-sign-in-default-g6uo5qoodfuh.ray.rayguard.test","ClientID":"ray","OIDC":{"issuer":"https://id.example","clientID":"ray","secretName":"oidc","caConfigMapName":"ca","scopes":["email","profile"],"usernameClaim":"email","groupsClaim":"groups","groupsPrefix":"$$(id):"}}
        image: rayguard:test
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 24
          httpGet:
            path: /healthz
            port: 9443
            scheme: HTTPS
          periodSeconds: 5
          successThreshold: 1
          timeoutSeconds: 5
        name: proxy
        ports:
        - containerPort: 8443
          name: https
          protocol: TCP
        - containerPort: 9443
          name: metrics
          protocol: TCP
        - containerPort: 10001
          name: client
          protocol: TCP
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /healthz
            port: 9443
            scheme: HTTPS
          initialDelaySeconds: 3
          periodSeconds: 5
          successThreshold: 1
          timeoutSeconds: 5
        resources:
          limits:
            cpu: "2"
            memory: 512Mi
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          seccompProfile:
            type: RuntimeDefault
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/rayguard/proxy
          name: secrets
          readOnly: true
      dnsPolicy: ClusterFirst
      enableServiceLinks: false
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      serviceAccount: rayguard-default-proxy-g6uo5qoodfuh
      serviceAccountName: rayguard-default-proxy-g6uo5qoodfuh
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: secrets
        projected:
          defaultMode: 292
          sources:
          - secret:
              items:
              - key: tls.crt
                path: tls.crt
              - key: tls.key
                path: tls.key
              name: rayguard-default-proxy-g6uo5qoodfuh
          - secret:
              items:
              - key: cookie.key
                path: cookie.key
              - key: identity.key
                path: identity.key
              name: rayguard-default-proxy-g6uo5qoodfuh
          - secret:
              items:
              - key: clientSecret
                path: oidc-client-secret
              name: oidc
              optional: true
          - configMap:
              items:
              - key: ca.crt
                path: oidc-ca.crt
              name: ca
              optional: true
status: {}
--- # *v1.PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  unhealthyPodEvictionPolicy: AlwaysAllow
status:
  currentHealthy: 0
  desiredHealthy: 0
  disruptionsAllowed: 0
  expectedPods: 0
--- # *v1.BackendTLSPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: rayguard-default-proxy-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  targetRefs:
  - group: ""
    kind: Service
    name: rayguard-default-proxy-g6uo5qoodfuh
    sectionName: https
  validation:
    caCertificateRefs:
    - group: ""
      kind: ConfigMap
      name: rayguard-default-proxy-g6uo5qoodfuh
    hostname: rayguard-default-proxy-g6uo5qoodfuh.rayguard-system.svc
status:
  ancestors: null
--- # *v1.TLSRoute
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: rayclient-demo-team-a-dfqog7hjve5b
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  hostnames:
  - rayclient-demo-team-a-dfqog7hjve5b.ray.rayguard.test
  parentRefs:
  - group: gateway.networking.k8s.io
    kind: Gateway
    name: traefik
    namespace: traefik
    sectionName: passthrough
  rules:
  - backendRefs:
    - group: ""
      kind: Service
      name: rayguard-default-proxy-g6uo5qoodfuh
      port: 10001
      weight: 1
status:
  parents: null
--- # *v1.HTTPRoute
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: ray-dashboard-demo-team-a-dfqog7hjve5b
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  hostnames:
  - ray-dashboard-demo-team-a-dfqog7hjve5b.ray.rayguard.test
  parentRefs:
  - group: gateway.networking.k8s.io
    kind: Gateway
    name: traefik
    namespace: traefik
    sectionName: https
  rules:
  - backendRefs:
    - group: ""
      kind: Service
      name: rayguard-default-proxy-g6uo5qoodfuh
      port: 443
      weight: 1
    matches:
    - path:
        type: PathPrefix
        value: /
    timeouts:
      request: 0s
status:
  parents: null
--- # *v1.HTTPRoute
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: ray-sign-in-default-g6uo5qoodfuh
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  hostnames:
  - ray-sign-in-default-g6uo5qoodfuh.ray.rayguard.test
  parentRefs:
  - group: gateway.networking.k8s.io
    kind: Gateway
    name: traefik
    namespace: traefik
    sectionName: https
  rules:
  - backendRefs:
    - group: ""
      kind: Service
      name: rayguard-default-proxy-g6uo5qoodfuh
      port: 443
      weight: 1
    matches:
    - path:
        type: PathPrefix
        value: /
    timeouts:
      request: 0s
status:
  parents: null
--- # *v1alpha1.RayGuardSite
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
    rayguard.io/proxy: rayguard-default-proxy-g6uo5qoodfuh
  name: ray-dashboard-demo-team-a-dfqog7hjve5b
  namespace: rayguard-system
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  cluster:
    ca: CA
    certificate: certificate
    client:
      port: 10001
      tls: true
    dashboard:
      port: 8264
      tls: true
    relayHost: rayclient-demo-team-a-dfqog7hjve5b.ray.rayguard.test
  destination:
    cluster: demo
  host: ray-dashboard-demo-team-a-dfqog7hjve5b.ray.rayguard.test
  target:
    name: demo
    namespace: team-a
    resource: rayclusters
    uid: ""
status:
  url: https://ray-dashboard-demo-team-a-dfqog7hjve5b.ray.rayguard.test
