apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rayguard-system
resources:
- manifests.yaml
- service.yaml
patches:
- path: pod_selector.yaml
