# For namespaces in which OpenShift AI 3 secures the Ray clusters. Its own NetworkPolicy lets these reach the dashboard
# without sign-in, and rayguard cannot close that: the cluster's namespace, openshift-ingress, and KubeRay's pods.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: openshift-ai
spec:
  priority: 10
  namespaceSelector:
    matchLabels:
      opendatahub.io/dashboard: "true"
  network:
    enabled: false
  dashboard:
    proxy: Dedicated # That NetworkPolicy admits only a proxy in the cluster's own namespace.
  admission:
    noRayToken: Warn # OpenShift AI's own proxy has no token of Ray's.
