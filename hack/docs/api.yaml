# Settings of crd-ref-docs, for make docs.
processor:
  ignoreTypes: ["(RayAccess|RayGuardPolicy|RayGuardSession)List$"]
  ignoreFields: ["TypeMeta$"]
render:
  kubernetesVersion: "1.34"
