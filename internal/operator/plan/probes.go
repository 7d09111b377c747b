package plan

import (
	"cmp"
	"net"
	"strconv"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/probe"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/protect/reach"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// spotCheckAttempts is for a head that should be encrypted, whose client port may well be closed to the operator.
const spotCheckAttempts = 4

// Probes are the test connections that are due. A zero Target is none.
type Probes struct{ Isolation, TLS, Token probe.Target }

// ProbesOf returns them, now that a cluster's plan has been applied.
func ProbesOf(in ClusterInput, planned ClusterPlan, outcome Outcome, network isolation.Model) (due Probes) {
	head := in.Pods.Head()
	if head == nil || head.Status.PodIP == "" || !rayspec.HeadUp(in.Ray) {
		return due
	}
	at := func(ip string, port int32) string { return net.JoinHostPort(ip, strconv.Itoa(int(port))) }
	isTested := func(known *v1alpha1.HeadTest) bool { return known != nil && known.Head == head.UID }

	if policies := outcome.Stored[StepNetwork]; len(policies) > 0 && !in.Held && in.WhyNoIsolationTest(network) == "" {
		due.Isolation = probe.Target{Pod: head.UID, Policy: policies[0].GetUID(), Address: at(head.Status.PodIP, in.Ports.GCS)}
		if ips := head.Status.PodIPs; len(ips) > 1 {
			due.Isolation.SecondAddress = at(ips[1].IP, in.Ports.GCS)
		}
	}
	// An image can turn TLS off too, so a head that needs no test still gets a few tries.
	if state := planned.Encryption; state.InUse && !isTested(in.Reported.TLSTest) && (state.NeedsTest || in.Operator.OnPodNetwork) {
		due.TLS = probe.Target{Pod: head.UID, Address: at(head.Status.PodIP, in.Ports.Client)}
		if !state.NeedsTest {
			due.TLS.Attempts = spotCheckAttempts
		}
		if ca := planned.CA.Next.CA; ca != nil {
			due.TLS.CA = string(ca.CertPEM)
		}
	}
	// A spec says only what Ray is asked to do.
	if in.Settings != nil && in.Auth.TokenMode && !isTested(in.Reported.TokenTest) && in.WhyNoTokenTest() == "" {
		due.Token = probe.Target{Pod: head.UID, Address: at(head.Status.PodIP, in.Ports.Dashboard)}
	}
	return due
}

// NoteProbes takes the results for the head that runs now, which are empty until there are any, and keeps what was reported.
func (in *ClusterInput) NoteProbes(head types.UID, isolationTest v1alpha1.IsolationTest, tls, token v1alpha1.HeadTestResult) {
	in.IsolationTest = cmp.Or(isolationTest, in.Reported.IsolationTest) // It is about the network plugin, and not about one head.
	switch {
	case tls == "":
		in.TLSTest = in.Reported.TLSTest
	case tls == v1alpha1.HeadAccepted || in.HeadRunsOwnCommand():
		in.TLSTest = &v1alpha1.HeadTest{Head: head, Result: tls}
	}
	if token != "" {
		in.TokenTest = &v1alpha1.HeadTest{Head: head, Result: token}
	} else if known := in.Reported.TokenTest; known != nil && known.Head == head {
		in.TokenTest = known
	}
}

// WhyNoIsolationTest says why a test connection would show nothing, or is empty.
func (in ClusterInput) WhyNoIsolationTest(network isolation.Model) string {
	// The labels of the operator's namespace and pods are not known here.
	mayBeOperator := func(peer networkingv1.NetworkPolicyPeer, namespace string) bool {
		return !reach.IsLocal(peer, namespace) || namespace == in.Operator.Namespace
	}
	switch ports := in.Ports; {
	case !in.Operator.OnPodNetwork:
		return "the operator does not run on the pod network"
	case in.UsesHostNetwork():
		return "the cluster uses hostNetwork"
	case !in.GCSIsCertain():
		return "a command or a variable sets the GCS's port"
	case ports.GCS == ports.Client || ports.GCS == ports.Dashboard:
		return "the GCS shares its port number"
	case network.Admits(mayBeOperator, ports.GCS) || network.Incomplete():
		return "another NetworkPolicy may admit the operator"
	default:
		return ""
	}
}

// WhyNoTokenTest says why the operator cannot call the dashboard, or is empty.
func (in ClusterInput) WhyNoTokenTest() string {
	switch {
	case !in.Operator.OnPodNetwork:
		return "the operator does not run on the pod network"
	case in.DashboardBlocker != "":
		return "its dashboard does not listen on the pod's address"
	default:
		return ""
	}
}
