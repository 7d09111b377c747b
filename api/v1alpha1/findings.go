package v1alpha1

// Finding is something that the policy blocks or objects to. It does not affect Ready.
type Finding struct {
	// A word for programs. The findings reference lists them.
	Reason string `json:"reason"`
	// What was found, and how to mend it.
	Message string `json:"message"`
}

// WeakerSetting is a value in a policy that protects less than the default does.
type WeakerSetting struct {
	// The field's path below spec, such as client.expose.
	Field string `json:"field"`
	// The value, and what it allows.
	Message string `json:"message"`
}

// Reasons of findings that follow from a Ray object alone. docs/reference/findings.md explains each.
const (
	FindingPortBlocked        = "PortBlocked"
	FindingUnreachable        = "Unreachable"
	FindingExposedService     = "ExposedService"
	FindingInvalidAnnotation  = "InvalidAnnotation"
	FindingNeedsSharedProxy   = "NeedsSharedProxy"
	FindingBypassesSignIn     = "BypassesSignIn"
	FindingNeedsHTTP2         = "NeedsHTTP2"
	FindingAddressUnavailable = "AddressUnavailable"
	FindingUnknownContainer   = "UnknownContainer"
	FindingNameNotCertified   = "NameNotCertified"
	FindingTLSDropsMetrics    = "TLSDropsMetrics"
	FindingServiceMesh        = "ServiceMesh"
	FindingInnerImage         = "InnerImage"
	FindingEnableIngress      = "EnableIngress"
	FindingTLSOff             = "TLSOff"
	FindingOwnTLS             = "OwnTLS"
	FindingHostNetwork        = "HostNetwork"
	FindingOpenPorts          = "OpenPorts"
	FindingInheritedRights    = "InheritedRights"
	FindingNoRayToken         = "NoRayToken"
	FindingTokenModeByDefault = "TokenModeByDefault" //nolint:gosec // A name.
)

// Reasons of findings that kubectl rayguard check adds.
const (
	FindingRefused             = "Refused"
	FindingKubeRayMayReject    = "KubeRayMayReject"
	FindingURLChanged          = "URLChanged"
	FindingRestartRequired     = "RestartRequired"
	FindingOpenedByOtherPolicy = "OpenedByOtherPolicy"
	FindingCallerBlocked       = "CallerBlocked"

	FindingTLSUntested    = "TLSUntested"
	FindingScraperBlocked = "ScraperBlocked"
	FindingEgressBlocked  = "EgressBlocked"
	FindingMoreOpen       = "MoreOpen"
)
