# OLM v1 from 1.11. Put in your own catalog image.
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata:
  name: rayguard
spec:
  source:
    type: Image
    image:
      ref: registry.example/rayguard-catalog:v0.4.0
---
apiVersion: v1
kind: Namespace
metadata:
  name: rayguard-system
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata:
  name: rayguard
spec:
  namespace: rayguard-system
  source:
    sourceType: Catalog
    catalog:
      packageName: rayguard
      channels: [alpha]
