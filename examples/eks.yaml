# These settings have not been run on EKS. Add dashboard.oidc for browsers.
#
# - Set enableNetworkPolicy in the vpc-cni add-on.
# - With an overlay network, set the chart's hostNetwork: true.
# - To use the Ingress class alb in place of this load balancer, set routing: Wildcard.
# - EKS's access policies for viewers and editors cover no custom resource. Give the access entry kubernetesGroups, and bind those.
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
      className: service.k8s.aws/nlb # In Auto Mode, eks.amazonaws.com/nlb. The idle timeout is 350 seconds.
      annotations:
        service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: ip
        # Without this, all callers seem to have one address, and one stranger can use up everyone's allowance.
        service.beta.kubernetes.io/aws-load-balancer-target-group-attributes: preserve_client_ip.enabled=true
        # For a public address:
        # service.beta.kubernetes.io/aws-load-balancer-scheme: internet-facing
