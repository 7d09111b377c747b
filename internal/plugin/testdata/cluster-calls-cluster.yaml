apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: trainer}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0', env: [{name: SCORER_URL, value: "http://scorer-head-svc:9090"}]}]}}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: scorer}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
