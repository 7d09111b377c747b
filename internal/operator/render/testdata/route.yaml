--- # *v1.NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: demo-head-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
  - apiVersion: rayguard.io/v1alpha1
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          ray.io/cluster: demo
  - from:
    - podSelector:
        matchExpressions:
        - key: batch.kubernetes.io/job-name
          operator: In
          values:
          - job
    ports:
    - port: 8265
      protocol: TCP
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
      podSelector:
        matchLabels:
          rayguard.io/proxy: demo-proxy-dfqog7hjve5b
    ports:
    - port: 8264
      protocol: TCP
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - team-a
      podSelector:
        matchLabels:
          rayguard.io/proxy: demo-proxy-dfqog7hjve5b
    ports:
    - port: 10001
      protocol: TCP
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - kuberay
      podSelector:
        matchLabels:
          app.kubernetes.io/component: kuberay-operator
    ports:
    - port: 8265
      protocol: TCP
    - port: 8000
      protocol: TCP
  - from:
    - podSelector: {}
    ports:
    - port: 8000
      protocol: TCP
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - gke-gmp-system
          - gmp-system
          - kube-prometheus-stack
          - monitoring
          - openshift-monitoring
          - openshift-user-workload-monitoring
          - prometheus-system
    ports:
    - port: 8080
      protocol: TCP
    - port: 44217
      protocol: TCP
    - port: 44227
      protocol: TCP
  podSelector:
    matchLabels:
      ray.io/cluster: demo
      ray.io/node-type: head
  policyTypes:
  - Ingress
--- # *v1.NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: demo-workers-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
  - apiVersion: rayguard.io/v1alpha1
    kind: RayGuardPolicy
    name: default
    uid: ""
spec:
  ingress:
  - from:
    - podSelector:
        matchLabels:
          ray.io/cluster: demo
  - from:
    - podSelector: {}
    ports:
    - port: 8000
      protocol: TCP
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - gke-gmp-system
          - gmp-system
          - kube-prometheus-stack
          - monitoring
          - openshift-monitoring
          - openshift-user-workload-monitoring
          - prometheus-system
    ports:
    - port: 8080
      protocol: TCP
  podSelector:
    matchLabels:
      ray.io/cluster: demo
      ray.io/node-type: worker
  policyTypes:
  - Ingress
--- # *v1.NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
    rayguard.io/proxy: demo-proxy-dfqog7hjve5b
  name: demo-proxy-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  ingress:
  - ports:
    - port: 8443
      protocol: TCP
  - from:
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - gke-gmp-system
          - gmp-system
          - kube-prometheus-stack
          - monitoring
          - openshift-monitoring
          - openshift-user-workload-monitoring
          - prometheus-system
    ports:
    - port: 9443
      protocol: TCP
  - ports:
    - port: 10001
      protocol: TCP
  podSelector:
    matchLabels:
      rayguard.io/proxy: demo-proxy-dfqog7hjve5b
  policyTypes:
  - Ingress
--- # *v1.NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: demo-client-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  ingress:
  - ports:
    - port: 10001
      protocol: TCP
  podSelector:
    matchExpressions:
    - key: rayguard.io/command
      operator: DoesNotExist
    matchLabels:
      ray.io/cluster: demo
      ray.io/node-type: head
      rayguard.io/tls: "true"
  policyTypes:
  - Ingress
--- # *v1.ServiceAccount
metadata:
  annotations:
    serviceaccounts.openshift.io/oauth-redirectreference.dashboard: '{"kind":"OAuthRedirectReference","apiVersion":"v1","reference":{"kind":"Route","name":"ray-dashboard-demo"}}'
    serviceaccounts.openshift.io/oauth-redirecturi.dashboard: /.rayguard/callback
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
    rayguard.io/proxy: demo-proxy-dfqog7hjve5b
  name: demo-proxy-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
--- # *v1.ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: rayguard-demo-team-a-dfqog7hjve5b
  ownerReferences:
  - apiVersion: rayguard.io/v1alpha1
    controller: true
    kind: RayGuardPolicy
    name: default
    uid: ""
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rayguard-token-reviewer
subjects:
- kind: ServiceAccount
  name: demo-proxy-dfqog7hjve5b
  namespace: team-a
--- # *v1.RoleBinding
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
    rayguard.io/proxy: demo-proxy-dfqog7hjve5b
  name: demo-proxy-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rayguard-dedicated-proxy
subjects:
- kind: ServiceAccount
  name: demo-proxy-dfqog7hjve5b
  namespace: team-a
--- # *v1.Service
metadata:
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: demo-proxy-dfqog7hjve5b-tls
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
    rayguard.io/proxy: demo-proxy-dfqog7hjve5b
  name: demo-proxy-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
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
    rayguard.io/proxy: demo-proxy-dfqog7hjve5b
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
--- # *v1.Deployment
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
    rayguard.io/proxy: demo-proxy-dfqog7hjve5b
  name: demo-proxy-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  progressDeadlineSeconds: 300
  replicas: 1
  revisionHistoryLimit: 1
  selector:
    matchLabels:
      rayguard.io/proxy: demo-proxy-dfqog7hjve5b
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
        ray.openshift.ai/cluster-name: demo
        ray.openshift.ai/cluster-namespace: team-a
        rayguard.io/proxy: demo-proxy-dfqog7hjve5b
    spec:
      containers:
      - args:
        - proxy
        - --config={"Listen":":8443","AdminListen":":9443","RelayListen":":10001","SecretsDir":"/etc/rayguard/proxy","Drain":5000000000,"ShutdownTimeout":30000000000,"MemoryLimit":134217728,"Hosts":["demo-proxy-dfqog7hjve5b","demo-proxy-dfqog7hjve5b.team-a","demo-proxy-dfqog7hjve5b.team-a.svc","demo-proxy-dfqog7hjve5b.team-a.svc.cluster.local","localhost","127.0.0.1","ray-dashboard-demo-team-a-dfqog7hjve5b.apps.example"],"Cluster":"team-a/demo","Upstream":"demo-client-dfqog7hjve5b.team-a.svc:8264","ClientUpstream":"demo-head-svc.team-a.svc:10001","RelayHost":"rayclient-demo-team-a-dfqog7hjve5b.apps.example","UpstreamTLS":true,"ClientTLS":true,"HideSecrets":true,"SignIn":"openshift","CallbackHost":"ray-dashboard-demo-team-a-dfqog7hjve5b.apps.example","ClientID":"system:serviceaccount:team-a:demo-proxy-dfqog7hjve5b"}
        image: rayguard:test
        imagePullPolicy: IfNotPresent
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
            cpu: 500m
            memory: 128Mi
          requests:
            cpu: 10m
            memory: 32Mi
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
      serviceAccount: demo-proxy-dfqog7hjve5b
      serviceAccountName: demo-proxy-dfqog7hjve5b
      terminationGracePeriodSeconds: 40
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
              name: demo-proxy-dfqog7hjve5b-tls
          - secret:
              items:
              - key: cookie.key
                path: cookie.key
              - key: identity.key
                path: identity.key
              name: demo-proxy-dfqog7hjve5b
          - secret:
              items:
              - key: identity.crt
                path: identity.crt
              - key: cluster-ca.crt
                path: cluster-ca.crt
              name: demo-proxy-dfqog7hjve5b
              optional: true
status: {}
--- # *v1.Service
metadata:
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: demo-client-dfqog7hjve5b
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  internalTrafficPolicy: Cluster
  ports:
  - name: dashboard-tls
    port: 8264
    protocol: TCP
    targetPort: 8264
  selector:
    ray.io/cluster: demo
    ray.io/node-type: head
  sessionAffinity: None
  type: ClusterIP
status:
  loadBalancer: {}
--- # *v1.Route
metadata:
  annotations:
    haproxy.router.openshift.io/timeout: 1h
    haproxy.router.openshift.io/timeout-tunnel: 24h
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: rayclient-demo
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  host: rayclient-demo-team-a-dfqog7hjve5b.apps.example
  port:
    targetPort: client
  tls:
    termination: passthrough
  to:
    kind: Service
    name: demo-proxy-dfqog7hjve5b
    weight: 100
  wildcardPolicy: None
status: {}
--- # *v1.Route
metadata:
  annotations:
    haproxy.router.openshift.io/timeout: 1h
    haproxy.router.openshift.io/timeout-tunnel: 24h
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: ray-dashboard-demo
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  host: ray-dashboard-demo-team-a-dfqog7hjve5b.apps.example
  port:
    targetPort: https
  tls:
    insecureEdgeTerminationPolicy: Redirect
    termination: reencrypt
  to:
    kind: Service
    name: demo-proxy-dfqog7hjve5b
    weight: 100
  wildcardPolicy: None
status: {}
