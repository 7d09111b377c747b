# Publishes every cluster through Traefik's own Ingress provider. Its file provider must have
# http.serversTransports.rayguard.insecureSkipVerify: true. Traefik then does not verify the proxy, so prefer a Gateway.
#
# Traefik 3.7 sometimes cuts a streamed answer to a POST when it is short of CPU, so give it a CPU request.
# Before 3.7.5, its kubernetesIngressNGINX provider sends requests to a proxy that is stopping.
#
# Any other controller must also be told that the backend uses HTTPS. The proxy's Service has the port https, number 443.
# Its certificate is for {proxy}.{namespace}.svc, and its CA is ca.crt in the Secret {proxy}. You can use those
# placeholders in annotations, clientAnnotations and serviceAnnotations.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  exposure:
    type: Ingress
    domain: ray.example.com
    ingress:
      className: traefik
      serviceAnnotations:
        traefik.ingress.kubernetes.io/service.serverstransport: rayguard@file
