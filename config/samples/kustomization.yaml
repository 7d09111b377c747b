# The CSV's examples. A RayCluster is not ours, so it cannot be one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- policy.yaml
- rayaccess.yaml
- key.yaml
- revocation.yaml
- session.yaml
- site.yaml
- run.yaml
- key-usage.yaml
