// A real OpenID Connect provider with its own session and logout, and with refresh tokens that work once.
// Any password is right. As with Okta, the claims beside sub are only at the userinfo endpoint.
import {readFileSync} from "node:fs"
import {createServer} from "node:https"
import {createHash} from "node:crypto"
import Provider from "oidc-provider"

const [port, certificate, key, redirectURI, host = "127.0.0.1"] = process.argv.slice(2)

// 199 groups that do not compress, one that RBAC knows, and one that Kubernetes reserves.
const groups = Array.from({length: 199}, (_, i) => createHash("sha1").update(String(i)).digest("hex")).concat("staff", "system:masters")

const provider = new Provider(new URL(`https://${host}:${port}`).origin, {
  clients: [{client_id: "ray", client_secret: "not-secret", redirect_uris: [redirectURI], grant_types: ["authorization_code", "refresh_token"],
    token_endpoint_auth_method: "client_secret_post"}],
  claims: {email: ["email", "email_verified"], groups: ["groups"]},
  extraParams: ["tenant"],
  issueRefreshToken: () => true,
  rotateRefreshToken: true,
  ttl: {AccessToken: 5},
  findAccount: (_, id) => ({
    accountId: id,
    claims: () => ({sub: id, email: `${id}@example.com`, email_verified: true, groups: id === "outsider" ? [] : groups}),
  }),
  // The application is the organization's own, so no one is asked for consent.
  async loadExistingGrant({oidc}) {
    const grant = new oidc.provider.Grant({clientId: oidc.client.clientId, accountId: oidc.session.accountId})
    grant.addOIDCScope("openid email groups")
    await grant.save()
    return grant
  },
})
// As Hydra and Authelia do, it takes the client's secret only in the registered style.
provider.use(async (ctx, next) => {
  if (ctx.path !== "/token" || !ctx.get("authorization")) return next()
  console.log("wrong style")
  ctx.status = 401
  ctx.body = {error: "invalid_client"}
})
provider.on("end_session.success", ({oidc}) => console.log("ended a session of", oidc.entities.Client?.clientId))
provider.on("authorization.success", ({oidc}) => console.log("authorized for tenant", oidc.params.tenant))
provider.on("grant.success", ({oidc}) => console.log("granted", oidc.params.grant_type))
provider.on("grant.error", (_, error) => console.log("refused", error.error_detail))

createServer({cert: readFileSync(certificate), key: readFileSync(key)}, provider.callback()).listen(Number(port), host, () => console.log("listening"))
