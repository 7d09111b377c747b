# Only the Shared proxy writes these.
apiVersion: rayguard.io/v1alpha1
kind: RayKeyUsage
metadata:
  name: example
spec:
  keyUID: 00000000-0000-0000-0000-000000000000
