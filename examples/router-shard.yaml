# Publishes every cluster through one of OpenShift's router shards, and requires HSTS.
# The default router also serves these Routes, unless its routeSelector excludes them.
# If you add a certificate to a dashboard's Route, rayguard keeps it.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  exposure:
    domain: internal.example.com # The shard's domain.
    route:
      labels: {shard: internal} # What its routeSelector matches.
      annotations:
        haproxy.router.openshift.io/hsts_header: max-age=31536000
  network:
    peers:
      proxy:
      # The routers, also those on the host network. Add the namespaces of your connected pods.
      - namespaceSelector: {matchLabels: {policy-group.network.openshift.io/ingress: ""}}
