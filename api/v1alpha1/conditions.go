package v1alpha1

// Condition types. docs/reference/conditions.md explains each reason.
const (
	ConditionReady              = "Ready"
	ConditionNetworkIsolated    = "NetworkIsolated"
	ConditionRayTokenRequired   = "RayTokenRequired"
	ConditionTLSActive          = "TLSActive"
	ConditionDashboardAvailable = "DashboardAvailable"
	ConditionClientAvailable    = "ClientAvailable"
	ConditionKubeRayAdmitted    = "KubeRayAdmitted"
	ConditionBrowserSignIn      = "BrowserSignIn"
	ConditionWildcardRouted     = "WildcardRouted"
	ConditionLoadBalancerReady  = "LoadBalancerReady"
)

// Reasons of conditions that are true.
const (
	ReasonReady         = "Ready"
	ReasonIsolated      = "Isolated"
	ReasonEncrypted     = "Encrypted"
	ReasonAvailable     = "Available"
	ReasonAdmitted      = "Admitted"
	ReasonTokenDemanded = "TokenDemanded"
)

// Reasons for a feature that is off by someone's choice. They do not hold back Ready.
const (
	ReasonDisabled          = "Disabled"
	ReasonWebhooksDisabled  = "WebhooksDisabled"
	ReasonOwnTLS            = "OwnTLS"
	ReasonTLSExempt         = "TLSExempt"
	ReasonTLSOff            = "TLSOff"
	ReasonLeftToOtherPolicy = "LeftToOtherPolicy"
	ReasonOneBarrier        = "OneBarrier"
)

// Reasons for a wait that ends by itself.
const (
	ReasonHeadFailed       = "HeadFailed"
	ReasonWorkerFailed     = "WorkerFailed"
	ReasonHeadNotReady     = "HeadNotReady"
	ReasonProxyUnavailable = "ProxyUnavailable"
	ReasonRoutePending     = "RoutePending"
	ReasonAddressPending   = "AddressPending"
	ReasonSuspended        = "Suspended"
	ReasonManagedElsewhere = "ManagedElsewhere"
	ReasonTLSUntested      = "TLSUntested"
	ReasonTokenUntested    = "TokenUntested"
	ReasonPolicyRemoved    = "PolicyRemoved"
)

// Reasons that need someone to act.
const (
	ReasonRestartRequired      = "RestartRequired"
	ReasonHostNetwork          = "HostNetwork"
	ReasonSecondNetwork        = "SecondNetwork"
	ReasonTokenIgnored         = "TokenIgnored"
	ReasonKubeRayNeedsToken    = "KubeRayNeedsToken"
	ReasonOpenedByOtherPolicy  = "OpenedByOtherPolicy"
	ReasonChangedByAdmission   = "ChangedByAdmission"
	ReasonTooLargeToCheck      = "TooLargeToCheck"
	ReasonNotEnforced          = "NotEnforced"
	ReasonKubeRayNotFound      = "KubeRayNotFound"
	ReasonKubeRayUsesAPIServer = "KubeRayUsesAPIServer"
	ReasonEgressBlocked        = "EgressBlocked"
	ReasonTLSIncomplete        = "TLSIncomplete"
	ReasonTLSRefused           = "TLSRefused"
	ReasonCertificateFailed    = "CertificateFailed"
	ReasonDashboardOff         = "DashboardOff"
	ReasonRayAuthUnsupported   = "RayAuthUnsupported"
	ReasonProxyFailed          = "ProxyFailed"
	ReasonTooManyRoutes        = "TooManyRoutes"
	ReasonRouteRejected        = "RouteRejected"
	ReasonIngressClassNotFound = "IngressClassNotFound"
	ReasonCertificateUnusable  = "CertificateUnusable"
	ReasonWebhooksUnreachable  = "WebhooksUnreachable"
	ReasonNameConflict         = "NameConflict"
	ReasonWriteFailed          = "WriteFailed"
	ReasonBlocked              = "Blocked"
	ReasonNoPolicy             = "NoPolicy"
	ReasonMigrationRequired    = "MigrationRequired"
	ReasonPolicyInvalid        = "PolicyInvalid"
	ReasonExposureUnavailable  = "ExposureUnavailable"
	ReasonKubeRayNotInstalled  = "KubeRayNotInstalled"
	ReasonSignInNotConfigured  = "SignInNotConfigured"
	ReasonServiceAccountAbsent = "ServiceAccountAbsent"
)

// Reasons for which a RayAccessKey is refused, beside ReasonDisabled and ReasonNoPolicy.
const (
	ReasonCreatorUnverified  = "CreatorUnverified"
	ReasonExpired            = "Expired"
	ReasonRevoked            = "Revoked"
	ReasonCreatorGone        = "CreatorGone"
	ReasonCreatorLacksRights = "CreatorLacksRights"
)
