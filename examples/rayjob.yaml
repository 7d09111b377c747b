# An ordinary RayJob. While it runs: kubectl rayguard dashboard rayjob/hello
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hello
spec:
  entrypoint: python -c "import ray; print(ray.get(ray.remote(lambda:'hello').remote()))"
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-head
            image: rayproject/ray:2.54.0
            resources:
              requests: {cpu: 250m, memory: 4Gi}
              limits: {cpu: "1", memory: 4Gi}
