# The input of "make bundle". OLM brings the webhooks' certificate and mounts it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- bases/rayguard.clusterserviceversion.yaml
- ../crd
- ../base
- ../webhook
- ../samples
- ../scorecard
