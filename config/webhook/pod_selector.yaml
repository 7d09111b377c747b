# Without these, an outage of the operator would block every pod, its own too.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: rayguard
webhooks:
- name: connect.rayguard.io
  objectSelector:
    matchLabels: {rayguard.io/connect: "true"}
- name: pods.rayguard.io
  objectSelector:
    matchExpressions:
    - {key: ray.io/node-type, operator: In, values: [head, worker]}
