# Settings of crd-ref-docs, for make docs.
processor:
  ignoreTypes: ["(RayAccess|RayGuardPolicy)List$"]
  ignoreFields: ["TypeMeta$"]
render:
  kubernetesVersion: "1.34"
