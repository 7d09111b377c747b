apiVersion: v1
kind: Service
metadata:
  name: rayguard-webhooks
spec:
  selector:
    app.kubernetes.io/name: rayguard-operator
  ports:
  - {name: webhooks, port: 443, targetPort: 9443}
