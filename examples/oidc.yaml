# Lets browsers sign in through an OpenID Connect provider. First store the client's secret:
#   kubectl create secret generic ray-oidc -n rayguard-system --from-literal clientSecret=...
#
# These settings follow each provider's documentation, and have not been run:
# - Keycloak: leave scopes out. Add a "Group Membership" mapper with the claim name groups.
# - Okta: scopes: [email, groups, offline_access]. Set the application's filter for groups, and allow the grant "Refresh Token".
# - Entra: scopes: [email, profile, offline_access]. Send only the application's assigned groups, because Entra leaves out
#   a long list. Under Azure RBAC, set extraClaims: {oid: oid}.
# - Google: scopes: [email]. It sends no groups. For a refresh token, set
#   authorizationParameters: {access_type: offline, prompt: "consent select_account"}.
#   Under select_account, the sign-in after a sign-out asks for an account, and not for a new login.
# - Dex: scopes: [email, groups, offline_access]. Leave out offline_access if users have two browsers, because Dex keeps
#   one refresh token for each user.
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
      # Use the same claims and prefixes as the API server. One without --oidc-username-prefix puts the issuer and #
      # before each name, unless the claim is email. Write that out as usernamePrefix.
      usernameClaim: email
      groupsClaim: groups
      groupsPrefix: "oidc:"
      # For a provider with a private CA, name a ConfigMap in rayguard-system that has the key ca.crt.
      # caConfigMapName: company-ca
