apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: batch}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: api-settings}
data: {RAY_ADDRESS: "http://batch-head-svc:8265"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: api, image: api, envFrom: [{configMapRef: {name: api-settings}}]}]}}
