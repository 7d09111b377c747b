# Our team's cluster, saved after the CodeFlare operator had been at it.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: demo
spec:
  rayVersion: 2.54.0 # Keep in step with the image.
  fromTheFuture: {größe: 1.10}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
        - image: rayproject/ray:2.54.0
          name: ray
          volumeMounts:
          # Ours.
          - mountPath: /scratch
            name: scratch
        volumes:
        - emptyDir: {}
          name: scratch
  # The workers use the pod's address themselves.
  workerGroupSpecs:
  - groupName: workers
    rayStartParams:
      node-ip-address: $MY_POD_IP
    template:
      spec:
        containers:
        - name: ray
          image: rayproject/ray:2.54.0
          env:
          - name: MY_POD_IP
            valueFrom: {fieldRef: {fieldPath: status.podIP}}
---
# Not a RayCluster, though it has CodeFlare's annotation.
apiVersion: v1
kind: ConfigMap
metadata:
  name: notes
  annotations:
    ray.openshift.ai/version: mine
