{{/* The text of a generated file, for the release's namespace. Takes the root and the path. */}}
{{- define "rayguard.file" -}}
{{- $root := first . }}
{{- $namespace := $root.Release.Namespace }}
{{- $root.Files.Get (last .) | replace ".rayguard-system." (printf ".%s." $namespace) | replace "namespace: rayguard-system\n" (printf "namespace: %q\n" $namespace) }}
{{- end }}

{{/* The data of the chart's own certificate: the one that is stored, or else a new one. */}}
{{- define "rayguard.certificate" -}}
{{- with lookup "v1" "Secret" .Release.Namespace "rayguard-webhooks-self" }}
{{- toYaml .data }}
{{- else }}
{{- $ca := genCA "rayguard-webhooks" 3650 }}
{{- $hosts := list (printf "rayguard-webhooks.%s.svc" .Release.Namespace) (printf "rayguard-metrics.%s.svc" .Release.Namespace) }}
{{- $leaf := genSignedCert "rayguard" nil $hosts 3650 $ca }}
{{- toYaml (dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $leaf.Cert) "tls.key" (b64enc $leaf.Key)) }}
{{- end }}
{{- end }}

{{/* Applies the values to the operator's Deployment, in place. */}}
{{- define "rayguard.deployment" -}}
{{- $pod := .object.spec.template.spec }}
{{- $container := first $pod.containers }}
{{- $_ := set .object.spec "replicas" .values.replicas }}
{{- range $field, $value := pick .values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
  {{- if $value }}{{ $_ = set $pod $field $value }}{{ end }}
{{- end }}
{{- range $container.env }}
  {{- if eq .name "RELATED_IMAGE_RAYGUARD" }}{{ $_ = set . "value" $.values.image }}{{ end }}
{{- end }}
{{- $selector := dict "name" "WEBHOOK_NAMESPACE_SELECTOR" "value" (toJson (default dict .values.webhooks.namespaceSelector)) }}
{{- $_ = set $container "env" (concat $container.env (list $selector) (default list .values.env)) }}
{{- $_ = set $container "image" .values.image }}
{{- $_ = mergeOverwrite $container.resources (default dict .values.resources) }}
{{- /* No issuer replaces another's Secret, so each has its own. */}}
{{- if ne .values.webhooks.certificate "cert-manager" }}
  {{- $_ = set (first $pod.volumes).secret "secretName" (print "rayguard-webhooks-" .values.webhooks.certificate) }}
{{- end }}
{{- with .keys }}
  {{- /* A new certificate must not wait for the kubelet to refresh the mount. */}}
  {{- $_ = set $.object.spec.template.metadata "annotations" (dict "rayguard.io/ca-digest" (sha256sum (get . "ca.crt"))) }}
{{- end }}
{{- end }}
