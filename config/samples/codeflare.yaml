# For the CodeFlare SDK, which looks for a cluster's routes in its own namespace, and calls ray:// with a certificate.
# Both settings protect less than the defaults, so this selects only the namespaces that you label for it.
# rayguard then creates what the SDK looks for: the Route ray-dashboard-NAME, a Route to the port client, and a Secret
# NAME-ca-secret-… whose CA has the subject CN=root-ca. In the audit log, the user of the SDK's certificates is always local.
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
