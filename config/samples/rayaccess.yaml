# The operator makes one of these for each RayCluster. There is no need to create it.
apiVersion: rayguard.io/v1alpha1
kind: RayAccess
metadata:
  name: demo
spec:
  rayClusterName: demo
