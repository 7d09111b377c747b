apiVersion: v1
kind: Service
metadata:
  creationTimestamp: null
  labels:
    app.kubernetes.io/name: rayguard-operator
  name: rayguard-metrics
spec:
  ports:
  - name: metrics
    port: 8443
    targetPort: 8443
  selector:
    app.kubernetes.io/name: rayguard-operator
status:
  loadBalancer: {}
