# For the CodeFlare SDK, which looks for a cluster's routes in its own namespace, and calls ray:// with a certificate.
# Both settings protect less than the defaults, so this selects only the namespaces that you label for it.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: codeflare
spec:
  priority: 10
  namespaceSelector:
    matchLabels:
      rayguard.io/codeflare: "true"
  dashboard:
    proxy: Dedicated
  client:
    expose: true
