apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../common
patches:
- target: {kind: Service, name: rayguard-webhooks}
  patch: |-
    - op: add
      path: /metadata/annotations
      value: {service.beta.openshift.io/serving-cert-secret-name: rayguard-webhooks}
- target: {group: admissionregistration.k8s.io}
  patch: |-
    - op: add
      path: /metadata/annotations
      value: {service.beta.openshift.io/inject-cabundle: "true"}
