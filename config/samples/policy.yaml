# Protects every namespace, with the defaults. Outside OpenShift, add exposure.domain to give clusters their URLs.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec: {}
