# The operator without webhooks. The CRDs are in ../crd, so that removing it keeps the policies.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../base
patches:
- target: {kind: Deployment}
  patch: |-
    - op: add
      path: /spec/template/spec/containers/0/env/-
      value: {name: ENABLE_WEBHOOKS, value: "false"}
