package names

// make docs turns the comments on the guards into docs/reference/guards.md.

// # What each guard refuses
//
// A guard is a ValidatingAdmissionPolicy with a binding of the same name. Guards apply in every namespace while any policy exists, and for 30 seconds
// after, even if the operator is down. They never stop garbage collection or a namespace's deletion.
//
// Anyone who may `update` `rayguardpolicies/status` is exempt, which by default means cluster admins and the operator. Most guards also exempt the
// controller manager and the ServiceAccounts of `kube-system`.
const (
	// AutoscalersGuard lets an autoscaler's ServiceAccount, under a policy, only scale its own cluster and resize that cluster's pods. Rights that the
	// cluster's owner gave to the account stay. rayguard records those that this guard would otherwise refuse in a Role named `NAME-rights-…`, for up to 100
	// named objects of each kind.
	AutoscalersGuard = "rayguard-autoscalers"
	// CreatorsGuard refuses forging or changing `rayguard.io/created-by`. Only KubeRay may pass on that of a parent.
	CreatorsGuard = "rayguard-creators"
	// HeadServicesGuard refuses an ExternalName Service that is named `…-head-svc`, or that has or had a port `dashboard`.
	HeadServicesGuard = "rayguard-head-services"
	// HostsGuard refuses a route for a reserved host name or for `*.DOMAIN`, and redirecting one of rayguard's routes. A reserved host name is under a
	// policy's domain, and starts with `ray-dashboard-`, `ray-app-`, `ray-home-`, `rayclient-` or `ray-sign-in-`. Its first label ends with a dash and
	// twelve characters from `a-z` and `2-7`. You may add a certificate to one of rayguard's Routes, or delete a route, which the operator then creates
	// again. ACME challenges are allowed from an account that may create routes in every namespace, such as cert-manager's.
	HostsGuard = "rayguard-hosts"
	// KeysGuard refuses a key that names another creator, or is made with `--as` a ServiceAccount. It refuses a service key by someone who may not update
	// its target, and undoing a revocation. No one is exempt from these. It also refuses changing or deleting a key without the right to
	// (docs/how-to/keys.md#who-may-change-a-key).
	KeysGuard = "rayguard-keys"
	// NetworkGuard refuses changing or deleting rayguard's NetworkPolicies and Services, except for adding labels and annotations.
	NetworkGuard = "rayguard-network"
	// PodNamesGuard refuses a name under `rayguard.io/` on a pod or workload that is unknown or misplaced. Admins are not exempt from this.
	PodNamesGuard = "rayguard-pod-names"
	// ProxyWorkloadsGuard refuses changing a proxy's Deployment, or making another workload with the label `rayguard.io/proxy`. Restarts and deletions are
	// allowed.
	ProxyWorkloadsGuard = "rayguard-proxy-workloads"
	// ProxyPodsGuard does the same for pods.
	ProxyPodsGuard = "rayguard-proxy-pods"
	// RayPodsGuard refuses changing a Ray pod's labels `ray.io/cluster`, `ray.io/node-type` or `rayguard.io/command`, and adding `rayguard.io/tls`. It also
	// refuses changing the image of its certificate container, and reading a CA in a debug container.
	RayPodsGuard = "rayguard-ray-pods"
	// RecordsGuard refuses writing or deleting a RayRun or RayKeyUsage, without the verb `record` on `rayruns` in all namespaces.
	RecordsGuard = "rayguard-records"
	// RulesGuard refuses an update by which a Ray object newly breaks a rule that its policy sets to `Refuse`, or loses Ray's token. No one is exempt from
	// this.
	RulesGuard = "rayguard-rules"
)

// TestRoute is refused by HostsGuard, whoever makes it. A dry run thus shows whether guards apply to Routes.
const TestRoute = "rayguard-guard-test"

// PermanentGuards exist under any policy. HostsGuard needs one with a domain.
var PermanentGuards = []string{
	HeadServicesGuard, NetworkGuard, ProxyWorkloadsGuard, ProxyPodsGuard, RayPodsGuard, KeysGuard, RulesGuard, PodNamesGuard,
	AutoscalersGuard, RecordsGuard, CreatorsGuard,
}

// VerbPatchAsGranted tells AutoscalersGuard that an account may patch an object by a right that is not from KubeRay.
const VerbPatchAsGranted = "patch-as-granted"
