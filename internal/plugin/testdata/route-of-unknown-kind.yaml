apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: meshed}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
---
apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: dash}
spec: {hosts: ["*"], http: [{route: [{destination: {host: meshed-head-svc, port: {number: 8265}}}]}]}
