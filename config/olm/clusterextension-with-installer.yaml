# OLM v1 from 1.6 to 1.10, which install as a ServiceAccount of your choice. Put in your own catalog image.
# 1.5 takes this file too, if one of its feature gates for webhooks is on.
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
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rayguard-installer
  namespace: rayguard-system
---
# The installer must hold every right that it hands to the operator, and create CRDs and webhooks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rayguard-installer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: rayguard-installer, namespace: rayguard-system}
---
apiVersion: olm.operatorframework.io/v1
kind: ClusterExtension
metadata:
  name: rayguard
spec:
  namespace: rayguard-system
  serviceAccount:
    name: rayguard-installer
  source:
    sourceType: Catalog
    catalog:
      packageName: rayguard
      channels: [alpha]
