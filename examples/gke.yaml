# These settings have not been run on GKE. Add dashboard.oidc for browsers.
#
# - Use Autopilot or Dataplane V2, or turn on network policy enforcement.
# - On a private Kubernetes cluster, set the chart's webhooks.port: 10250.
# - To use GKE's Ingress in place of this load balancer, set both ingress.className and the annotation kubernetes.io/ingress.class
#   to gce. It and GKE's Gateway need a health check of /.rayguard/healthz and a longer backend timeout, in GKE's own objects.
# - Bind users and Google groups by email address. A group must be a member of gke-security-groups.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  exposure:
    type: LoadBalancer
    domain: ray.example.com
    loadBalancer:
      certificateSecretName: ray-wildcard
      annotations:
        # For a private address. The idle timeout is then 600 seconds, and otherwise 60.
        networking.gke.io/load-balancer-type: Internal
