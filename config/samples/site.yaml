# Only the operator writes these. This one has no label of a proxy, so none serves it.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardSite
metadata:
  name: example
spec:
  host: ray-dashboard-demo.apps.example.com
  target: {namespace: team-a, resource: rayclusters, name: demo, uid: 00000000-0000-0000-0000-000000000000}
  destination: {cluster: demo}
