{{- /* Helm never updates a CRD. Under an older one, the API server would drop new fields without a word. */}}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
  {{- $wanted := $.Files.Get $path | fromYaml }}
  {{- with lookup $wanted.apiVersion $wanted.kind "" $wanted.metadata.name }}
    {{- if ne (toJson (first .spec.versions).schema) (toJson (first $wanted.spec.versions).schema) }}
      {{- fail (printf "The CRD %s is from another version. Update the CRDs first: helm show crds CHART | kubectl apply --server-side --force-conflicts -f -" .metadata.name) }}
    {{- end }}
  {{- end }}
{{- end }}
