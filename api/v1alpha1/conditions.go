package v1alpha1

// make docs turns the comments below into docs/reference/conditions.md.

// # The conditions of a RayAccess
//
// Each condition's message gives the remedy, and `kubectl rayguard status` prints it. A new problem or wait is also an event on the RayCluster. What a
// policy blocks on purpose is a finding (docs/reference/findings.md).
const (
	// ConditionNetworkIsolated is true when no port that runs code is known to be open to other namespaces, except on purpose.
	ConditionNetworkIsolated = "NetworkIsolated"
	// ConditionRayTokenRequired is true when the head has refused a call without Ray's token.
	ConditionRayTokenRequired = "RayTokenRequired"
	// ConditionTLSActive is true when every pod has a certificate, or will get one.
	ConditionTLSActive = "TLSActive"
	// ConditionDashboardAvailable is true when the head, the proxy and the route are up.
	ConditionDashboardAvailable = "DashboardAvailable"
	// ConditionClientAvailable is true when callers with a certificate can connect. The plugin and the sidecar do not need this.
	ConditionClientAvailable = "ClientAvailable"
	// ConditionKubeRayAdmitted is true when KubeRay can call the cluster of a RayJob or RayService.
	ConditionKubeRayAdmitted = "KubeRayAdmitted"
	// ConditionReady is true when the head is up, and the others are true or turned off. When it is false, it repeats the most severe of the others. It does
	// not wait for the token test.
	ConditionReady = "Ready"
)

// # The conditions of a RayGuardPolicy
//
// A policy has the condition `Ready` too.
const (
	// ConditionBrowserSignIn is true when browsers can sign in.
	ConditionBrowserSignIn = "BrowserSignIn"
	// ConditionWildcardRouted is true when a router has taken the wildcard route. It is absent without one.
	ConditionWildcardRouted = "WildcardRouted"
	// ConditionLoadBalancerReady is true when the load balancer has an address and a usable certificate. It is absent without one.
	ConditionLoadBalancerReady = "LoadBalancerReady"
)

// # Reasons of a condition that is true
const (
	// ReasonReady is the reason of `Ready`.
	ReasonReady = "Ready"
	// ReasonIsolated is the reason of `NetworkIsolated`.
	ReasonIsolated = "Isolated"
	// ReasonTokenDemanded is the reason of `RayTokenRequired`.
	ReasonTokenDemanded = "TokenDemanded"
	// ReasonEncrypted is the reason of `TLSActive`.
	ReasonEncrypted = "Encrypted"
	// ReasonAvailable is the reason of `DashboardAvailable` and `ClientAvailable`.
	ReasonAvailable = "Available"
	// ReasonAdmitted is the reason of `KubeRayAdmitted`.
	ReasonAdmitted = "Admitted"
)

// # Reasons for a feature that is turned off
//
// These do not hold back `Ready`.
const (
	// ReasonDisabled means that the policy turns it off.
	ReasonDisabled = "Disabled"
	// ReasonWebhooksDisabled means that the webhooks are off for this namespace, so pods get no certificates.
	ReasonWebhooksDisabled = "WebhooksDisabled"
	// ReasonOwnTLS means that the cluster has its own TLS settings, or OpenShift AI's. The status is Unknown unless `RAY_USE_TLS=1` is visible.
	ReasonOwnTLS = "OwnTLS"
	// ReasonOneBarrier means that the cluster has no token (docs/concepts/ray-token.md#clusters-without-a-token).
	ReasonOneBarrier = "OneBarrier"
	// ReasonTLSExempt means that the cluster turns TLS off, and the policy allows that.
	ReasonTLSExempt = "TLSExempt"
	// ReasonTLSOff means that the head does not check rayguard's certificates.
	ReasonTLSOff = "TLSOff"
	// ReasonLeftToOtherPolicy means that another NetworkPolicy restricts the head, so rayguard does not open its client port.
	ReasonLeftToOtherPolicy = "LeftToOtherPolicy"
)

// # Reasons for waiting
const (
	// ReasonHeadNotReady means that KubeRay reports no ready head.
	ReasonHeadNotReady = "HeadNotReady"
	// ReasonProxyUnavailable means that the proxy has no ready pod.
	ReasonProxyUnavailable = "ProxyUnavailable"
	// ReasonRoutePending means that no router has accepted or rejected the route.
	ReasonRoutePending = "RoutePending"
	// ReasonSuspended means that the cluster is suspended.
	ReasonSuspended = "Suspended"
	// ReasonManagedElsewhere means that `managedBy` names another controller.
	ReasonManagedElsewhere = "ManagedElsewhere"
	// ReasonTLSUntested means that the head has not had the TLS test. The operator greets each head's client port once without a certificate, because a
	// command or an image can turn TLS off before Ray starts. It must be able to reach that port. Without `client.expose`, or with `hostNetwork`, it can
	// test only heads that set `command` or `args`.
	ReasonTLSUntested = "TLSUntested"
	// ReasonTokenUntested means that the head has not had the token test (docs/concepts/ray-token.md#the-token-test).
	ReasonTokenUntested = "TokenUntested"
	// ReasonPolicyRemoved means that the cluster lost its policy less than 30 seconds ago.
	ReasonPolicyRemoved = "PolicyRemoved"
	// ReasonBlocked means that an earlier step failed. See `Ready`.
	ReasonBlocked = "Blocked"
)

// # Reasons that need action
const (
	// ReasonHeadFailed means that the head does not come up. The message has the cause, such as an image, a quota or a lack of memory.
	ReasonHeadFailed = "HeadFailed"
	// ReasonWorkerFailed means the same for a worker.
	ReasonWorkerFailed = "WorkerFailed"
	// ReasonEgressBlocked means that a team's NetworkPolicy keeps a worker from the head, or the autoscaler from the API server.
	ReasonEgressBlocked = "EgressBlocked"
	// ReasonTLSIncomplete means that only some groups set Ray's TLS variables.
	ReasonTLSIncomplete = "TLSIncomplete"
	// ReasonRestartRequired means that a pod started without TLS, that its CA was replaced, that its certificate is about to expire, or that the head lacks
	// the container of `tls.dashboard`. A pod with TLS that the policy no longer asks for needs a restart too, but the condition stays true. See
	// docs/troubleshooting.md#restart-a-cluster.
	ReasonRestartRequired = "RestartRequired"
	// ReasonHostNetwork means that some pods use `hostNetwork`, to which NetworkPolicies do not apply.
	ReasonHostNetwork = "HostNetwork"
	// ReasonSecondNetwork means that an annotation adds a network interface, as for Multus, which NetworkPolicies do not cover.
	ReasonSecondNetwork = "SecondNetwork"
	// ReasonTokenIgnored means that the head answered a call without its token.
	ReasonTokenIgnored = "TokenIgnored"
	// ReasonKubeRayNeedsToken means that KubeRay is kept from a head that checks no token.
	ReasonKubeRayNeedsToken = "KubeRayNeedsToken"
	// ReasonOpenedByOtherPolicy means that another NetworkPolicy, or an admin's, opens a port that runs code to other namespaces. Take that port out of it.
	// Deleting it may open Serve and the client port. On a policy, it means that another NetworkPolicy admits more callers to the proxy than `network.peers`
	// lists.
	ReasonOpenedByOtherPolicy = "OpenedByOtherPolicy"
	// ReasonChangedByAdmission means that another admission controller weakened rayguard's NetworkPolicies. Exempt them from it, and then delete them.
	ReasonChangedByAdmission = "ChangedByAdmission"
	// ReasonTooLargeToCheck means that the cluster is isolated, but too large to analyse (docs/reference/limits.md#the-operator). It fires no alert. If
	// another NetworkPolicy may select its pods, it loses its default rules and the policy's egress rules.
	ReasonTooLargeToCheck = "TooLargeToCheck"
	// ReasonNotEnforced means that the isolation test got through. About 20 seconds after a head is up, the operator tries to connect to its GCS port, at
	// each of its addresses. It repeats that for a new head, a recreated NetworkPolicy or a new leader of the operator. The test tries one path at one
	// moment, and also passes if something else blocks the operator. It is skipped, and the condition says so, if the cluster or the operator uses
	// `hostNetwork`, if a command or variable sets the port, or if another NetworkPolicy may admit the operator.
	ReasonNotEnforced = "NotEnforced"
	// ReasonKubeRayNotFound means that no pod has KubeRay's label and rights. List KubeRay in `network.peers.kuberay`.
	ReasonKubeRayNotFound = "KubeRayNotFound"
	// ReasonKubeRayUsesAPIServer means that KubeRay's calls come from the API server. List its addresses there.
	ReasonKubeRayUsesAPIServer = "KubeRayUsesAPIServer"
	// ReasonTLSRefused means that an old spec, a command or the image turns TLS off against the policy.
	ReasonTLSRefused = "TLSRefused"
	// ReasonCertificateFailed means that the container `rayguard-issue-cert` fails, or that its image cannot be pulled.
	ReasonCertificateFailed = "CertificateFailed"
	// ReasonDashboardOff means that `rayStartParams` turns the dashboard off, or binds it to loopback.
	ReasonDashboardOff = "DashboardOff"
	// ReasonRayAuthUnsupported means that `enableK8sTokenAuth` needs users' tokens, which the proxy never passes on.
	ReasonRayAuthUnsupported = "RayAuthUnsupported"
	// ReasonServiceAccountAbsent means that the autoscaler's account is missing, and the policy does not let rayguard create it.
	ReasonServiceAccountAbsent = "ServiceAccountAbsent"
	// ReasonProxyFailed means that the proxy's pod is refused, has no certificate, or has not started in five minutes. If OpenShift's service-ca could not
	// issue that certificate, rayguard tries again within a minute.
	ReasonProxyFailed = "ProxyFailed"
	// ReasonTooManyRoutes means that the namespace has used up `dashboard.routesPerNamespace`.
	ReasonTooManyRoutes = "TooManyRoutes"
	// ReasonRouteRejected means that a router refuses the route.
	ReasonRouteRejected = "RouteRejected"
	// ReasonNameConflict means that someone else's object has a name that rayguard needs.
	ReasonNameConflict = "NameConflict"
	// ReasonWriteFailed means that the API server refuses an object, as for a quota or a missing right. rayguard tries again at least every 30 seconds.
	// Other clusters are not affected.
	ReasonWriteFailed = "WriteFailed"
	// ReasonNoPolicy means that no policy applies any more, but pods still use the CA.
	ReasonNoPolicy = "NoPolicy"
	// ReasonMigrationRequired means that CodeFlare set the cluster up (docs/how-to/migrate.md).
	ReasonMigrationRequired = "MigrationRequired"
)

// # Reasons that only a policy has
const (
	// ReasonKubeRayNotInstalled means that the RayCluster API is missing.
	ReasonKubeRayNotInstalled = "KubeRayNotInstalled"
	// ReasonExposureUnavailable means that the exposure's API or domain is missing, or that OpenShift is too old. Clusters are protected, but not exposed.
	ReasonExposureUnavailable = "ExposureUnavailable"
	// ReasonIngressClassNotFound means that the IngressClass does not exist.
	ReasonIngressClassNotFound = "IngressClassNotFound"
	// ReasonAddressPending means that the load balancer or wildcard Ingress has no address yet.
	ReasonAddressPending = "AddressPending"
	// ReasonCertificateUnusable means that the load balancer's certificate is missing, expired or not for `*.DOMAIN`.
	ReasonCertificateUnusable = "CertificateUnusable"
	// ReasonWebhooksUnreachable means that the API server cannot reach the webhooks, so no Ray object or pod can be created (docs/how-to/platforms.md).
	ReasonWebhooksUnreachable = "WebhooksUnreachable"
	// ReasonSignInNotConfigured means that there is no identity provider, or that its Secret or ConfigMap is missing.
	ReasonSignInNotConfigured = "SignInNotConfigured"
	// ReasonPolicyInvalid means that a policy with a mistake was stored while the operator was down. The rest of it stays in force. For a mistake in
	// `namespaceSelector`, the last valid selector applies, where no valid policy does. For one in an Ingress class, a TLS Secret, a Gateway's name or
	// `exposure.route`, nothing is exposed. For one in `dashboard.oidc`, only tokens work. For one in `dashboard.resources`, the defaults apply. A bad peer,
	// egress rule or other entry is left out.
	ReasonPolicyInvalid = "PolicyInvalid"
)

// # Reasons for which a RayAccessKey is refused
//
// A key's condition `Ready` says whether the proxies accept it. It may also have the reasons `NoPolicy` and `Disabled`.
const (
	// ReasonRevoked means that it has `spec.revoked`.
	ReasonRevoked = "Revoked"
	// ReasonCreatorGone means that the pod or ServiceAccount that made it no longer exists.
	ReasonCreatorGone = "CreatorGone"
	// ReasonCreatorLacksRights means that its creator has none of the rights that it stands for. It works again if they come back.
	ReasonCreatorLacksRights = "CreatorLacksRights"
	// ReasonCreatorUnverified means that it was stored or rotated before the guard `rayguard-keys` had been in force for 5 seconds.
	ReasonCreatorUnverified = "CreatorUnverified"
	// ReasonExpired means that it is past `spec.expires`, or that its secret is older than `keys.maxLifetime`. Rotate it.
	ReasonExpired = "Expired"
)
