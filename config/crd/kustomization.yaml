apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/rayguard.io_rayaccesses.yaml
- bases/rayguard.io_rayaccesskeys.yaml
- bases/rayguard.io_rayaccessrevocations.yaml
- bases/rayguard.io_rayruns.yaml
- bases/rayguard.io_raykeyusages.yaml
- bases/rayguard.io_rayguardsessions.yaml
- bases/rayguard.io_rayguardsites.yaml
- bases/rayguard.io_rayguardpolicies.yaml
