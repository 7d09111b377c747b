apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: mixed}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
---
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {selector: {ray.io/cluster: mixed, ray.io/node-type: head}, ports: [{name: serve, port: 8000}, {name: dash, port: 8265}]}
