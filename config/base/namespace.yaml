apiVersion: v1
kind: Namespace
metadata:
  name: rayguard-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
