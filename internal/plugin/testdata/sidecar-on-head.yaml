apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: connected}
spec:
  headGroupSpec:
    template:
      metadata: {labels: {rayguard.io/connect: "true"}, annotations: {rayguard.io/cluster: scorer}}
      spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}
