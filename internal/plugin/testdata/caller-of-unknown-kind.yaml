apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: steps}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: nightly}
spec: {entrypoint: run, templates: [{name: run, container: {image: 'rayproject/ray:2.54.0', command: [ray, job, submit, --address, "http://steps-head-svc:8265", --, "true"]}}]}
