apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- ../../base
- ../../webhook
patches:
- target: {kind: Deployment}
  patch: |-
    - op: add
      path: /spec/template/spec/volumes
      value:
      - name: serving-cert
        secret: {secretName: rayguard-webhooks}
    - op: add
      path: /spec/template/spec/containers/0/volumeMounts
      value:
      - {name: serving-cert, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
