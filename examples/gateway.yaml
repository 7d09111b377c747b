# Publishes every cluster through the Gateway "public" in the namespace "gateways".
# If the GatewayClass's supportedFeatures lack timeouts, rayguard leaves them out.
#
# Only client.expose needs the second listener. With routing: Wildcard, clientPort must then differ from dashboardPort.
# Once Traefik's Gateway has a TLSRoute, it drops clients of a wildcard host that name no protocol in their
# TLS handshake (ALPN). Browsers, curl and the plugin name one.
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
