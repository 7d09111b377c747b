package names

// The guards. Each is a ValidatingAdmissionPolicy with a binding of the same name.
const (
	HeadServicesGuard   = "rayguard-head-services"
	HostsGuard          = "rayguard-hosts"
	NetworkGuard        = "rayguard-network"
	ProxyWorkloadsGuard = "rayguard-proxy-workloads"
	ProxyPodsGuard      = "rayguard-proxy-pods"
	RayPodsGuard        = "rayguard-ray-pods"
	KeysGuard           = "rayguard-keys"
	RulesGuard          = "rayguard-rules"
	PodNamesGuard       = "rayguard-pod-names"
	AutoscalersGuard    = "rayguard-autoscalers"
	RecordsGuard        = "rayguard-records"
	CreatorsGuard       = "rayguard-creators"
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
