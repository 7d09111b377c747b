{{- /* Without the operator, protected clusters would have no way in. So this refuses to uninstall while there are any, and prints the steps to take. */}}
apiVersion: batch/v1
kind: Job
metadata:
  name: rayguard-uninstall-check
  namespace: {{ quote .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      # A mesh's sidecar would keep the Job from ending.
      labels: {sidecar.istio.io/inject: "false"}
      annotations: {linkerd.io/inject: disabled}
    spec:
      serviceAccountName: rayguard-operator
      restartPolicy: Never
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      containers:
      - name: check
        image: {{ quote .Values.image }}
        imagePullPolicy: IfNotPresent
        args: [check-uninstall]
        resources:
          requests: {cpu: 10m, memory: 32Mi}
          limits: {cpu: 500m, memory: 128Mi}
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
