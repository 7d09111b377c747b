# Adds to the defaults what some workloads cannot run under. Preview it first: kubectl rayguard check -A --policy strict.yaml
# Every cluster must be able to have Ray's token, which needs Ray 2.52 and KubeRay 1.5.1 or later.
# Outside OpenShift, add exposure.domain, and dashboard.oidc for browsers.
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  namespaceSelector: {}
  network:
    peers:
      serve: [] # Closed, unless rayguard.io/publish puts it behind sign-in.
    egress:
    # Ray's pods always reach their own cluster, the clusters that it trusts, and from an autoscaling head the API server.
    # They also reach DNS in kube-system and openshift-dns, at the operator's name servers, and at the endpoints of kube-dns.
    #
    # Add a rule for each thing that jobs need inside your network, such as object storage or Redis. If they get cloud
    # credentials from a link-local address, as on GKE and EKS, allow that one address and port.
    # Cilium by default does not match the API server by address. Allow it, and any DNS cache on the node, in Cilium's own kind of policy.
    #
    # This rule is the internet, over IPv4. If your pods, Services or nodes have addresses outside these ranges,
    # add their ranges, or Ray can reach other namespaces.
    - to:
      - ipBlock:
          cidr: 0.0.0.0/0
          except:
          - 10.0.0.0/8
          - 172.16.0.0/12
          - 192.168.0.0/16
          - 100.64.0.0/10
          - 169.254.0.0/16 # Link-local, where clouds serve a node's credentials.
          - 168.63.129.16/32 # Azure's address for the same purpose.
  admission:
    enableIngress: Refuse
    tlsOff: Refuse
    ownTLS: Refuse
    hostNetwork: Refuse
    openPorts: Refuse
    noRayToken: Refuse
