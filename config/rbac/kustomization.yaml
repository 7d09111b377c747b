apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- role.yaml
- operator.yaml
- shared_proxy_roles.yaml
- user_roles.yaml
