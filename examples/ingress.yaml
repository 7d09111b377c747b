# Publishes every cluster through ingress-nginx, with certificates from cert-manager.
# rayguard's default annotations make it verify the proxy, and lift its limits on uploads and idle streams.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  exposure:
    type: Ingress
    domain: ray.example.com # Point *.ray.example.com at the controller.
    ingress:
      # Leave these two out to use the controller's default certificate.
      tlsSecretName: "{name}-tls"
      annotations:
        cert-manager.io/cluster-issuer: letsencrypt
