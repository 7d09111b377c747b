apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../common
- certificate.yaml
patches:
- target: {group: admissionregistration.k8s.io}
  patch: |-
    - op: add
      path: /metadata/annotations
      value: {cert-manager.io/inject-ca-from: rayguard-system/rayguard-webhooks}
