package audit

// make docs adds the comments below to docs/reference/findings.md.

// # What audit finds
//
// `audit` shows what is open today. These give the exit code 3.
const (
	// NotIsolated means that no enforced NetworkPolicy protects the pods, or that another one opens them. This includes pods with Ray's labels and no
	// cluster.
	NotIsolated = "NotIsolated"
	// NoTLS means that the pods run without TLS.
	NoTLS = "NoTLS"
	// Exposed means that a Service, a route of any kind or a broad peer leads to Ray without sign-in.
	Exposed = "Exposed"
	// Misdirects means that the head's Service is an ExternalName, or has no selector.
	Misdirects = "MisdirectsKubeRay"
	// ServeOpen means that pods of every namespace can call Ray Serve. It is only a note for a cluster that shows no sign of running Serve.
	ServeOpen = "ServeOpen"
)

// # What audit notes
//
// The notes repeat each RayAccess's findings, and add these.
const (
	// NotChecked means that you may not list a kind of route.
	NotChecked = "NotChecked"
	// NoPolicy means that no policy covers the namespace.
	NoPolicy = "NoPolicy"
	// WeakerSetting means that a value of the policy protects less than its default.
	WeakerSetting = "WeakerSetting"
	// NotANode means that a pod has Ray's labels, but is no head or worker of a cluster.
	NotANode = "NotANode"
	// OpenToNamespace means that the cluster's namespace reaches a port that runs code.
	OpenToNamespace = "OpenToNamespace"
	// OpenToListed means that a listed peer does.
	OpenToListed = "OpenToListed"
	// OpenToClusters means that a trusted cluster does.
	OpenToClusters = "OpenToClusters"
	// ClientPortOpen means that pods with a certificate reach the client port.
	ClientPortOpen = "ClientPortOpen"
	// TLSUntested means that the head has not passed the TLS test yet.
	TLSUntested = "TLSUntested"
)
