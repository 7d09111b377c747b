apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: torch}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
  workerGroupSpecs: [{groupName: w, template: {spec: {containers: [{name: w, image: 'rayproject/ray:2.54.0', ports: [{name: rendezvous, containerPort: 29500}]}]}}}]
