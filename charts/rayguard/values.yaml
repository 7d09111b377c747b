# The operator's image. Proxies, sidecars and init containers in other namespaces run it too.
image: registry.example/rayguard:v0.4.0
# For the operator's pods. For the other pods, set dashboard.imagePullSecrets in the policy.
imagePullSecrets: []

replicas: 2
# These are laid over the default requests and limits.
resources: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
# Runs the operator on the nodes' network, for an API server that cannot reach pods. Each replica then needs a node
# of its own, with the webhooks' port and the ports 8081 and 8443 free.
hostNetwork: false
# More variables for the operator, such as LOG_LEVEL.
env: []

webhooks:
  # Who issues the webhooks' certificate: self (the chart, for ten years), operator, cert-manager, or service-ca (OpenShift).
  # Where the chart is rendered without a cluster, as by Argo CD, self means operator.
  certificate: self
  # The port on the operator's pods. The API server of a private GKE cluster reaches only 10250.
  port: 9443
  # A label selector. Only these namespaces get TLS, the sidecar and validation, and only they notice an outage of the operator.
  namespaceSelector: {}

policy:
  # true creates a RayGuardPolicy, and false removes it again. If you already run Ray, preview it first with kubectl rayguard check.
  # create: true
  name: default
  spec: {}
