# These settings have not been run on AKS. Add dashboard.oidc for browsers.
#
# - Create the Kubernetes cluster with a network policy engine, such as cilium.
# - Bind Entra groups by object ID.
# - Prefer Kubernetes RBAC. Azure RBAC ignores a custom resource's subresources, so anyone who may call a model could also run code.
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
        # For a private address. The idle timeout is 4 minutes either way.
        service.beta.kubernetes.io/azure-load-balancer-internal: "true"
