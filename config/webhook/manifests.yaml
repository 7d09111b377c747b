---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: rayguard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /add-creator
  failurePolicy: Fail
  name: add-creator.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /add-token
  failurePolicy: Fail
  name: add-token.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - rayclusters
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /connect-pods
  failurePolicy: Fail
  name: connect.rayguard.io
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /keep-creator
  failurePolicy: Ignore
  name: keep-creator.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /keep-token
  failurePolicy: Ignore
  name: keep-token.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - rayclusters
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /admit-key
  failurePolicy: Fail
  name: keys.rayguard.io
  rules:
  - apiGroups:
    - rayguard.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    resources:
    - rayaccesskeys
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /mutate-pods
  failurePolicy: Fail
  name: pods.rayguard.io
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: rayguard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /validate-ray
  failurePolicy: Fail
  name: create.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /validate-policy
  failurePolicy: Ignore
  name: policies.rayguard.io
  rules:
  - apiGroups:
    - rayguard.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - rayguardpolicies
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: rayguard-webhooks
      namespace: rayguard-system
      path: /validate-ray
  failurePolicy: Ignore
  name: update.rayguard.io
  rules:
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - rayclusters
    - raycronjobs
    - rayjobs
    - rayservices
  sideEffects: None
  timeoutSeconds: 3
