# Only the operator and the Shared proxy write these.
apiVersion: rayguard.io/v1alpha1
kind: RayRun
metadata:
  name: example
spec:
  type: Job
  user: someone@example.com
  started: "2030-01-01T09:00:00Z"
  cluster: demo
  entrypoint: python train.py
