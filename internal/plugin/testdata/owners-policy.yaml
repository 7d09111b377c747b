apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: only-the-gateway}
spec:
  podSelector: {matchLabels: {ray.io/cluster: model}}
  ingress: [{from: [{podSelector: {matchLabels: {app: gateway}}}], ports: [{port: 8000}]}]
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: model}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
