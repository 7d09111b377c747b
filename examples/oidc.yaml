# Lets browsers sign in through an OpenID Connect provider. First store the client's secret:
#   kubectl create secret generic ray-oidc -n rayguard-system --from-literal clientSecret=...
apiVersion: rayguard.io/v1alpha1
kind: RayGuardPolicy
metadata:
  name: default
spec:
  exposure:
    domain: ray.example.com
  dashboard:
    oidc:
      issuer: https://id.example.com
      clientID: ray
      secretName: ray-oidc
      scopes: [email, groups]
      # Use the same claims and prefixes as the API server.
      usernameClaim: email
      groupsClaim: groups
      groupsPrefix: "oidc:"
      # For a provider with a private CA, name a ConfigMap in rayguard-system that has the key ca.crt.
      # caConfigMapName: company-ca
