apiVersion: apps/v1
kind: Deployment
metadata:
  name: rayguard-operator
  labels:
    app.kubernetes.io/name: rayguard-operator
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rayguard-operator
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rayguard-operator
    spec:
      serviceAccountName: rayguard-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            app.kubernetes.io/name: rayguard-operator
      containers:
      - name: manager
        # The Makefile puts IMG in place of this name.
        image: rayguard-image
        imagePullPolicy: IfNotPresent
        args: [operator, --leader-elect, "--metrics-bind-address=:8443"]
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        # These show whether NetworkPolicies apply to the operator's test connections.
        - name: POD_IP
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
        - name: NODE_IP
          valueFrom:
            fieldRef: {fieldPath: status.hostIP}
        - name: RELATED_IMAGE_RAYGUARD
          value: rayguard-image
        # The heap is mostly long-lived caches, so this trades CPU for memory. docs/reference/performance.md has both.
        - name: GOGC
          value: "70"
        - name: GOMEMLIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory, divisor: "1"}
        ports:
        - {name: webhooks, containerPort: 9443}
        - {name: metrics, containerPort: 8443}
        - {name: probes, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          periodSeconds: 3
          timeoutSeconds: 3
        lifecycle:
          # The API server goes on calling the webhooks until it has seen the pod leave.
          preStop:
            sleep: {seconds: 5}
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {cpu: "2", memory: 512Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
