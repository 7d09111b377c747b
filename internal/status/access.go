package status

import (
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/pki"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
)

// Step is a stage of securing a cluster, in the order that they run.
type Step int

// The steps.
const (
	StepNetwork Step = iota + 1
	StepCA
	StepProxy
	StepDashboardRoute
	StepClientRoute
	StepCleanup
)

// Observed is what one pass over a cluster saw. Settings is nil where no policy applies.
type Observed struct {
	render.Cluster
	Webhooks bool
	Now      time.Time

	// Err stopped the pass at Failed.
	Failed Step
	Err    error
	// AccountErr concerns the autoscaler's ServiceAccount, and stops nothing else.
	AccountErr                     error
	MissingAccount, CreatedAccount string

	CA              *pki.Authority
	ProxyDeployment *appsv1.Deployment
	// DashboardWay and ClientWay hold the stored objects whose status a router writes.
	DashboardWay, ClientWay []client.Object
}

// Access returns the status of the cluster's RayAccess, without transition times.
func (o *Observed) Access() v1alpha1.RayAccessStatus {
	access := v1alpha1.RayAccessStatus{CreatedServiceAccount: o.CreatedAccount}
	if o.CA != nil {
		access.CAExpiry = new(metav1.NewTime(o.CA.Cert.NotAfter))
	}
	tls := o.tls()
	uncovered := no(v1alpha1.ReasonNoPolicy, "No RayGuardPolicy selects this namespace any more, so the cluster is open to the pod network. Ask an admin for one.")
	network, dashboard, rayClient := uncovered, uncovered, uncovered
	if o.Settings != nil {
		network, dashboard, rayClient = o.network(), o.dashboard(), o.client(tls)
		access.Policy = o.Settings.Name
		if o.WantsProxy() {
			access.DashboardURL = o.DashboardURL()
		}
		if o.WantsClient() {
			access.ClientURL = o.ClientURL()
		}
	}
	ready := worst(yes(v1alpha1.ReasonReady, "The cluster is up, and protected as its policy asks."),
		o.stepOutcome(StepCleanup), o.selector(), network, tls, o.account(), dashboard, rayClient, o.head())
	if o.Err != nil {
		ready = Failure(o.Err)
	}
	access.Conditions = []metav1.Condition{
		typed(v1alpha1.ConditionReady, ready),
		typed(v1alpha1.ConditionNetworkIsolated, network),
		typed(v1alpha1.ConditionTLSActive, tls),
		typed(v1alpha1.ConditionDashboardAvailable, dashboard),
		typed(v1alpha1.ConditionClientAvailable, rayClient),
	}
	return access
}

func (o *Observed) selector() metav1.Condition {
	if o.Settings == nil || len(o.Settings.Faults.Selector) == 0 {
		return ok
	}
	return no(v1alpha1.ReasonPolicyInvalid, fmt.Sprintf(
		"The namespaceSelector of the RayGuardPolicy %s cannot be read. This namespace stays under it until another policy selects it. Ask an admin to correct it.", o.Settings.Name))
}

func (o *Observed) stepOutcome(step Step) metav1.Condition {
	switch {
	case o.Err == nil || o.Failed > step:
		return ok
	case o.Failed == step:
		return Failure(o.Err)
	default:
		return no(v1alpha1.ReasonBlocked, "An earlier step failed. The condition Ready says which.")
	}
}

func (o *Observed) head() metav1.Condition {
	switch spec := &o.Ray.Spec; {
	case rayspec.Suspended(spec):
		return no(v1alpha1.ReasonSuspended, "The cluster is suspended. It becomes reachable when its owner or its queue resumes it.")
	case rayspec.ManagedElsewhere(spec):
		return no(v1alpha1.ReasonManagedElsewhere, "spec.managedBy hands the cluster to another controller, so no pods are expected here. Reach it where they run.")
	case !rayspec.HeadUp(o.Ray):
		return no(v1alpha1.ReasonHeadNotReady, fmt.Sprintf(
			"Waiting for the head pod. If that lasts, see: kubectl describe pods -n %s -l %s=%s", o.Ray.Namespace, names.LabelRayCluster, o.Ray.Name))
	default:
		return ok
	}
}

func (o *Observed) account() metav1.Condition {
	switch {
	case o.AccountErr != nil:
		return Failure(o.AccountErr)
	case o.MissingAccount != "":
		return no(v1alpha1.ReasonServiceAccountAbsent, fmt.Sprintf(
			"KubeRay starts no pod until the head's ServiceAccount exists, and the policy does not create it: kubectl create serviceaccount %s -n %s",
			o.MissingAccount, o.Ray.Namespace))
	default:
		return ok
	}
}

func (o *Observed) network() metav1.Condition {
	if !o.Settings.Network {
		return no(v1alpha1.ReasonDisabled, "The policy's network.enabled is false, so any pod can run code on this cluster.")
	}
	message := "NetworkPolicies admit only the sources that the policy allows."
	if o.Settings.Spec.Network.TrustNamespace {
		message += " Pods of this namespace reach the dashboard and client ports directly."
	}
	if len(o.Settings.Faults.Peers) > 0 {
		message += " Some of its network.peers are invalid and are not admitted; the policy's condition Ready names them."
	}
	if o.Ray.Spec.NetworkPolicy != nil {
		message += " The cluster's own spec.networkPolicy may admit more."
	}
	onHost := ok
	if rayspec.UsesHostNetwork(&o.Ray.Spec) || len(o.Pods.Where(func(pod *corev1.Pod) bool { return pod.Spec.HostNetwork })) > 0 {
		onHost = no(v1alpha1.ReasonHostNetwork, "NetworkPolicies do not apply to pods with hostNetwork, so whoever reaches their nodes can run code. Remove hostNetwork and restart those pods.")
	}
	return worst(yes(v1alpha1.ReasonIsolated, message), o.stepOutcome(StepNetwork), onHost)
}

func (o *Observed) migration() metav1.Condition {
	return no(v1alpha1.ReasonMigrationRequired, fmt.Sprintf(
		"The CodeFlare operator set this cluster up, and its proxy, routes and certificates are left as they are. To hand it over: kubectl rayguard migrate %s -n %s",
		o.Ray.Name, o.Ray.Namespace))
}

func (o *Observed) exposure(problem string) metav1.Condition {
	if problem == "" {
		return ok
	}
	return no(v1alpha1.ReasonExposureUnavailable, problem)
}

func (o *Observed) dashboard() metav1.Condition {
	switch blocker := rayspec.DashboardBlocker(&o.Ray.Spec); {
	case rayspec.FromCodeFlare(o.Ray):
		return o.migration()
	case !o.Settings.Dashboard:
		return no(v1alpha1.ReasonDisabled, "The policy's dashboard.enabled is false, so there is no proxy.")
	case blocker != "":
		return no(v1alpha1.ReasonDashboardOff, fmt.Sprintf("The head's rayStartParams keep the dashboard from listening for the proxy. Remove %s from them.", blocker))
	case rayspec.UsesKubernetesTokens(&o.Ray.Spec):
		return no(v1alpha1.ReasonRayAuthUnsupported, "With authOptions.enableK8sTokenAuth, Ray wants users' Kubernetes tokens, which the proxy never passes on. Remove that field: the proxy checks those tokens.")
	}
	message := "The proxy admits callers whom RBAC allows."
	if o.Settings.SignIn == "" {
		message += " Browsers cannot sign in here: use kubectl rayguard dashboard, or see the policy's condition BrowserSignIn."
	}
	if o.Err != nil && o.Failed <= StepDashboardRoute {
		return o.stepOutcome(max(o.Failed, StepProxy))
	}
	// The head comes first among waits: it takes longest, so the reason seldom changes.
	return worst(yes(v1alpha1.ReasonAvailable, message),
		o.exposure(o.Settings.ExposureProblem), o.head(), proxyState(o.ProxyDeployment), routesState(o.DashboardWay))
}

func (o *Observed) client(tls metav1.Condition) metav1.Condition {
	switch {
	case rayspec.FromCodeFlare(o.Ray):
		return o.migration()
	case !o.Settings.Client:
		return worst(no(v1alpha1.ReasonDisabled, "The policy's client.expose is false, so the client port is closed."), o.stepOutcome(StepNetwork))
	case !o.Webhooks:
		return no(v1alpha1.ReasonTLSOff, "The client port is closed, because without its webhooks rayguard cannot make sure that a new head demands certificates.")
	case !o.Encrypted && (tls.Reason == v1alpha1.ReasonRestartRequired || tls.Reason == v1alpha1.ReasonEncrypted):
		return no(v1alpha1.ReasonRestartRequired, "The client port stays closed until the head demands certificates and has rayguard's label. "+o.restartAdvice())
	case !o.Encrypted:
		return no(v1alpha1.ReasonTLSOff, "The client port is closed, because the head has no certificate from rayguard to check callers with. The condition TLSActive says why.")
	}
	hostMissing := ok
	if head, host := o.Pods.Head(), render.ClientHost(o.Ray, o.Settings); head != nil && host != "" && head.Annotations[names.AnnotationClientHost] != host {
		hostMissing = no(v1alpha1.ReasonRestartRequired, fmt.Sprintf("The certificate of the head %s does not hold the host %s. %s", head.Name, host, o.restartAdvice()))
	}
	if o.Err != nil && o.Failed <= StepClientRoute {
		return o.stepOutcome(StepClientRoute)
	}
	return worst(yes(v1alpha1.ReasonAvailable, "The client port admits callers with a certificate from the cluster's CA."),
		o.exposure(o.Settings.ExposureProblem), o.exposure(o.Settings.ClientProblem), hostMissing, o.head(), routesState(o.ClientWay))
}
