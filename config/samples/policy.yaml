# Protects every namespace. These are the defaults: "spec: {}" means the same.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  namespaceSelector: {}
  exposure:
    type: Auto
  dashboard:
    enabled: true
    proxy: Dedicated
  client:
    expose: true
  tls:
    enabled: true
  network:
    enabled: true
    trustNamespace: false
