# An ordinary RayCluster. Nothing in it is about rayguard.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo
spec:
  rayVersion: 2.54.0
  headGroupSpec:
    template:
      spec:
        containers:
        - name: ray-head
          image: rayproject/ray:2.54.0
          resources:
            requests: {cpu: 250m, memory: 4Gi}
            limits: {cpu: "1", memory: 4Gi}
  workerGroupSpecs:
  - groupName: workers
    replicas: 1
    minReplicas: 1
    maxReplicas: 4
    template:
      spec:
        containers:
        - name: ray-worker
          image: rayproject/ray:2.54.0
          resources:
            requests: {cpu: 250m, memory: 2Gi}
            limits: {cpu: "1", memory: 2Gi}
