apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: rayguard-self-signed
  namespace: rayguard-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: rayguard-webhooks
  namespace: rayguard-system
spec:
  secretName: rayguard-webhooks
  issuerRef: {kind: Issuer, name: rayguard-self-signed}
  dnsNames:
  - rayguard-webhooks.rayguard-system.svc
  - rayguard-metrics.rayguard-system.svc
  # With the same key, the old and the new certificate verify each other while a renewal spreads.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  commonName: rayguard-webhooks
  isCA: true
