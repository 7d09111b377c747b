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

// make docs turns the comments below into docs/reference/findings.md.

// # Findings about a Ray object
//
// A finding is something that a policy blocks or objects to. Its message ends with the remedy, and it does not affect `Ready`. You see these as warnings
// from `kubectl apply`, in `kubectl rayguard status`, in an event on the RayCluster and in `check`. A RayAccess holds up to 16.
const (
	// FindingPortBlocked means that other pods cannot reach a declared port. Or a command moves one of Ray's ports, and `rayStartParams` does not say so. In
	// `check`, it is only a note unless a Service or route leads to that port.
	FindingPortBlocked = "PortBlocked"
	// FindingUnreachable means that the proxy cannot reach the dashboard, or that the head's Service lacks a port that callers need.
	FindingUnreachable = "Unreachable"
	// FindingExposedService means that the head's Service is a NodePort or LoadBalancer, which may get past NetworkPolicies.
	FindingExposedService = "ExposedService"
	// FindingInvalidAnnotation means that an entry in an annotation is ignored, or a whole name under `rayguard.io/`.
	FindingInvalidAnnotation = "InvalidAnnotation"
	// FindingNeedsSharedProxy means that a published port is closed and has no address, because there is no Shared proxy.
	FindingNeedsSharedProxy = "NeedsSharedProxy"
	// FindingBypassesSignIn means that a published port can also be called without sign-in.
	FindingBypassesSignIn = "BypassesSignIn"
	// FindingNeedsHTTP2 means that `serve-grpc` is published on a route that may not carry gRPC.
	FindingNeedsHTTP2 = "NeedsHTTP2"
	// FindingAddressUnavailable means that a published port, RayJob or RayService did not get its route.
	FindingAddressUnavailable = "AddressUnavailable"
	// FindingUnknownContainer means that `rayguard.io/tls-containers` names an unknown container. Ignore this if a webhook adds it.
	FindingUnknownContainer = "UnknownContainer"
	// FindingNameNotCertified means that `node-ip-address` is a DNS name that the certificates may lack.
	FindingNameNotCertified = "NameNotCertified"
	// FindingInnerImage means that a `runtime_env` names an image. Ray gives that container no certificate, so it cannot join under TLS.
	FindingInnerImage = "InnerImage"
	// FindingEgressBlocked means that a team's NetworkPolicy denies egress that Ray needs. In `check`, it also means that the egress rules cut off an
	// address in the spec. The message gives the rules to add.
	FindingEgressBlocked = "EgressBlocked"
	// FindingTLSDropsMetrics means that the cluster has Ray 2.52 or 2.53, which export few metrics under TLS. It is reported only for a cluster that appears
	// to be monitored.
	FindingTLSDropsMetrics = "TLSDropsMetrics"
	// FindingTokenModeByDefault means that a head of Ray 2.61 or later runs without rayguard's token. That Ray turns token mode on by default, and KubeRay
	// before 1.8 does not turn it off. Ray would then refuse the proxy and KubeRay. Set `authOptions.mode` to `token`, or `RAY_AUTH_MODE=disabled` in every
	// Ray container.
	FindingTokenModeByDefault = "TokenModeByDefault" //nolint:gosec // A name.
	// FindingInheritedRights names a role that every job has through its pod's ServiceAccount. Only the status, the event and `audit` show this. It does not
	// see RoleBindings in other namespaces, or a cloud's identities.
	FindingInheritedRights = "InheritedRights"
	// FindingServiceMesh means that Istio or Linkerd takes in the pods (docs/how-to/roll-out.md#service-meshes).
	FindingServiceMesh = "ServiceMesh"
)

// # Findings for a broken admission rule
//
// Each has the name of a field under the policy's `admission` (docs/reference/api.md#admission).
const (
	// FindingEnableIngress means that the head has `enableIngress: true`.
	FindingEnableIngress = "EnableIngress"
	// FindingTLSOff means that the cluster turns `RAY_USE_TLS` off. It also covers `RAY_TLS_*` without `RAY_USE_TLS`, and a command that names
	// `RAY_USE_TLS`. If it is allowed, only the proxy reaches the client port.
	FindingTLSOff = "TLSOff"
	// FindingOwnTLS means that the cluster has `tlsOptions`, or TLS variables in `env`. rayguard leaves its TLS alone, and keeps the client port closed,
	// also to the proxy. Set those variables in every group, or in none. rayguard cannot see those from `envFrom`, and overrides them.
	FindingOwnTLS = "OwnTLS"
	// FindingHostNetwork means that a group has `hostNetwork`, or a second network from Multus or GKE.
	FindingHostNetwork = "HostNetwork"
	// FindingOpenPorts means that the cluster has `rayguard.io/open-ports` or `rayguard.io/trust-clusters`.
	FindingOpenPorts = "OpenPorts"
	// FindingNoRayToken means that the cluster lacks Ray's token, or that its head started before token mode was added.
	FindingNoRayToken = "NoRayToken"
)

// # What check adds
//
// Each finding of `check` has the `severity` `Breaks` or `Note`. Only `Breaks` gives the exit code 3.
const (
	// FindingMoreOpen means that a port becomes more open than it is today. This note comes first.
	FindingMoreOpen = "MoreOpen"
	// FindingRefused means that the object would be refused (docs/reference/admission.md).
	FindingRefused = "Refused"
	// FindingURLChanged means that the `--policy` would change or remove an address that users have. To keep it, set `proxyFrom`.
	FindingURLChanged = "URLChanged"
	// FindingKubeRayMayReject means that the object needs a feature gate, or has settings that KubeRay rejects. A gate is needed for `networkPolicy`,
	// `tlsOptions`, `historyServerOptions`, `labelRefs`, the RocksDB backend and an active-passive head. KubeRay rejects `authOptions` that need a later
	// `rayVersion`, negative replica bounds, and settings that conflict with the autoscaler. It rejects Redis settings outside `gcsFaultToleranceOptions`,
	// and that field together with the annotation `ray.io/ft-enabled`. It also rejects `labels` in `rayStartParams`, and resources both there and in
	// `resources`. `kubectl apply` warns of all these too.
	FindingKubeRayMayReject = "KubeRayMayReject"
	// FindingRestartRequired means that its running pods lack the policy's TLS.
	FindingRestartRequired = "RestartRequired"
	// FindingCallerBlocked means that something that names the cluster's address would be refused. For KubeRay's API server and history server, the remedy
	// is `network.peers.dashboard`.
	FindingCallerBlocked = "CallerBlocked"
	// FindingScraperBlocked means that Prometheus runs in a namespace that may not read the metrics.
	FindingScraperBlocked = "ScraperBlocked"
	// FindingOpenedByOtherPolicy means that another NetworkPolicy opens a port that runs code.
	FindingOpenedByOtherPolicy = "OpenedByOtherPolicy"
)
