# OLM v0. Put in your own catalog image. On plain Kubernetes, OLM's namespace is olm.
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: rayguard
  namespace: openshift-marketplace
spec:
  sourceType: grpc
  displayName: rayguard
  image: registry.example/rayguard-catalog:v0.4.0
  grpcPodConfig:
    securityContextConfig: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: rayguard-system
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: rayguard
  namespace: rayguard-system
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata:
  name: rayguard
  namespace: rayguard-system
spec:
  name: rayguard
  channel: alpha
  source: rayguard
  sourceNamespace: openshift-marketplace
