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
# More variables for the operator:
#   LOG_LEVEL=debug                    adds detail to the log.
#   CLUSTER_DOMAIN                     replaces the DNS domain from the operator's resolv.conf.
#   HTTPS_PROXY, HTTP_PROXY, NO_PROXY  are passed on for sign-in. OLM v1 does not set them.
#   WEBHOOK_NAMESPACE_SELECTOR         is the webhooks' selector, in JSON. The chart sets it.
env: []

webhooks:
  # Who issues the webhooks' certificate: self (the chart, for ten years), operator, cert-manager, or service-ca (OpenShift).
  # Where the chart is rendered without a cluster, as by Argo CD, self means operator. The operator may then update its two
  # webhook configurations. To renew the certificate, delete the Secret rayguard-webhooks-operator, or delete
  # rayguard-webhooks-self and upgrade the release.
  certificate: self
  # The port on the operator's pods. The API server of a private GKE cluster reaches only 10250.
  port: 9443
  # A label selector. Only these namespaces get TLS, the sidecar and validation, and only they notice an outage of the operator.
  # Elsewhere a policy can still isolate and proxy clusters. Restart a namespace's clusters after you take it out.
  # The chart's policy gets the same selector, unless it has its own.
  namespaceSelector: {}

policy:
  # true creates a RayGuardPolicy, and false removes it again. If you already run Ray, preview it first with kubectl rayguard check.
  # Without --wait, Helm 4 may create it before its CRD is served. If KubeRay is not installed yet, write --wait=legacy with
  # Helm 4, because the policy cannot become ready.
  # create: true
  name: default
  spec: {}
