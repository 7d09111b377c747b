{{- /* files/ is generated from config/, which the OLM bundle is made from too. This only applies the values to it. */}}
{{- $issuer := .Values.webhooks.certificate }}
{{- $keys := dict }}
{{- if eq $issuer "self" }}
{{- $keys = include "rayguard.certificate" . | fromYaml }}
apiVersion: v1
kind: Secret
metadata:
  name: rayguard-webhooks-self
  namespace: {{ quote .Release.Namespace }}
type: kubernetes.io/tls
data:
  {{- toYaml $keys | nindent 2 }}
{{- else if eq $issuer "cert-manager" }}
{{ include "rayguard.file" (list . "files/cert-manager.yaml") }}
{{- end }}

{{- range include "rayguard.file" (list . "files/operator.yaml") | splitList "\n---\n" }}
{{- $object := fromYaml . }}
{{- if eq $object.kind "Deployment" }}
  {{- include "rayguard.deployment" (dict "object" $object "values" $.Values "keys" $keys) }}
{{- else if $object.webhooks }}
  {{- range $webhook := $object.webhooks }}
    {{- with $.Values.webhooks.namespaceSelector }}{{ $_ := set $webhook "namespaceSelector" . }}{{ end }}
    {{- with $keys }}{{ $_ := set $webhook.clientConfig "caBundle" (get . "ca.crt") }}{{ end }}
  {{- end }}
  {{- if eq $issuer "cert-manager" }}
    {{- $_ := set $object.metadata "annotations" (dict "cert-manager.io/inject-ca-from" (printf "%s/rayguard-webhooks" $.Release.Namespace)) }}
  {{- else if eq $issuer "service-ca" }}
    {{- $_ := set $object.metadata "annotations" (dict "service.beta.openshift.io/inject-cabundle" "true") }}
  {{- end }}
{{- else if and (eq $issuer "service-ca") (eq $object.kind "Service") (eq $object.metadata.name "rayguard-webhooks") }}
  {{- $_ := set $object.metadata "annotations" (dict "service.beta.openshift.io/serving-cert-secret-name" "rayguard-webhooks-service-ca") }}
{{- end }}
{{- if ne $object.kind "Namespace" }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
