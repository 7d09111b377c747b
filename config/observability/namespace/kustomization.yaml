# For OpenShift's user-workload monitoring, which scrapes only a monitor's own namespace. Apply this in each namespace with Dedicated proxies.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- monitor.yaml
