# Publishes every cluster through the Gateway "public" in the namespace "gateways".
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  exposure:
    type: Gateway
    domain: ray.example.com # Point *.ray.example.com at the Gateway.
    gateway:
      namespace: gateways
      name: public
      dashboardListener: https # Protocol HTTPS.
      clientListener: passthrough # Protocol TLS, in Passthrough mode.
