apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: rayguard-operator
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: rayguard-operator
  unhealthyPodEvictionPolicy: AlwaysAllow
