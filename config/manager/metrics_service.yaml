apiVersion: v1
kind: Service
metadata:
  name: rayguard-metrics
  labels:
    app.kubernetes.io/name: rayguard-operator
spec:
  selector:
    app.kubernetes.io/name: rayguard-operator
  ports:
  - {name: metrics, port: 8443, targetPort: 8443}
