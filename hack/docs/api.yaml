# Settings of crd-ref-docs, for make docs.
processor:
  ignoreTypes: ["(RayAccess|RayAccessRevocation|RayGuardPolicy|RayGuardSession|RayGuardSite)List$"]
  ignoreFields: ["TypeMeta$"]
render:
  kubernetesVersion: "1.34"
