apiVersion: example.com/v1
kind: Fleet
metadata: {name: fleet}
spec:
  template:
    spec:
      headGroupSpec: {template: {spec: {hostNetwork: true, containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}}
