# Settings of crd-ref-docs, for make docs.
processor:
  ignoreTypes: ["(RayAccess|RayAccessRevocation|RayGuardPolicy|RayGuardSession|RayGuardSite|RayKeyUsage|RayRun)List$"]
  ignoreFields: ["TypeMeta$"]
render:
  kubernetesVersion: "1.34"
