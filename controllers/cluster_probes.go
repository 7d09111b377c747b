package controllers

import (
	"cmp"
	"net"
	"strconv"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/operator/probe"
	"github.com/rayguard/rayguard/internal/protect/isolation"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// spotCheckAttempts is for a head that should be encrypted, whose client port may well be closed to the operator.
const spotCheckAttempts = 4

// headAddress is empty until the head is up.
func headAddress(in plan.ClusterInput, port int32) string {
	head := in.Pods.Head()
	if head == nil || head.Status.PodIP == "" || !rayspec.HeadUp(in.Ray) {
		return ""
	}
	return net.JoinHostPort(head.Status.PodIP, strconv.Itoa(int(port)))
}

// observeIsolation keeps the reported result until there is a newer one, since that is about the network plugin and not about one head.
func (r *clusterReconciler) observeIsolation(in plan.ClusterInput, outcome plan.Outcome, network isolation.Model) v1alpha1.IsolationTest {
	key := in.Names().Key()
	if in.Settings == nil || !in.Settings.Network || in.WhyNoIsolationTest(network) != "" {
		r.Isolation.Forget(key)
		return ""
	}
	address := headAddress(in, in.Ports.GCS)
	policies := outcome.Stored[plan.StepNetwork]
	if address == "" || len(policies) == 0 {
		r.Isolation.Forget(key)
		return in.Reported.IsolationTest
	}
	head := in.Pods.Head()
	target := probe.Target{Pod: head.UID, Policy: policies[0].GetUID(), Address: address}
	if ips := head.Status.PodIPs; len(ips) > 1 {
		target.SecondAddress = net.JoinHostPort(ips[1].IP, strconv.Itoa(int(in.Ports.GCS)))
	}
	return cmp.Or(r.Isolation.Result(key, target), in.Reported.IsolationTest)
}

// observeTLSTest returns the newest result that is worth keeping. It needs in.Encryption as it follows from the reported one.
func (r *clusterReconciler) observeTLSTest(in plan.ClusterInput) *v1alpha1.HeadTest {
	key := in.Names().Key()
	known := in.Reported.TLSTest
	head := in.Pods.Head()
	address := headAddress(in, in.Ports.Client)
	target := probe.Target{Address: address}
	switch {
	case address == "" || !in.Encryption.InUse || (known != nil && known.Head == head.UID):
		r.TLS.Forget(key)
		return known
	case in.Encryption.NeedsTest: // With no limit on the attempts.
	case in.Operator.OnPodNetwork: // An image can turn TLS off too.
		target.Attempts = spotCheckAttempts
	default:
		return nil
	}
	target.Pod = head.UID
	if ca := in.CA.Next.CA; ca != nil {
		target.CA = string(ca.CertPEM)
	}
	switch result := r.TLS.Result(key, target); {
	case result == "":
		return known
	case result == v1alpha1.HeadRefused && !in.HeadRunsOwnCommand():
		return nil
	default:
		return &v1alpha1.HeadTest{Head: head.UID, Result: result}
	}
}

// observeTokenTest returns the result for the head that runs now, or nil. A spec says only what Ray is asked to do.
func (r *clusterReconciler) observeTokenTest(in plan.ClusterInput) *v1alpha1.HeadTest {
	key := in.Names().Key()
	head := in.Pods.Head()
	if known := in.Reported.TokenTest; known != nil && head != nil && known.Head == head.UID {
		r.Token.Forget(key)
		return known
	}
	address := headAddress(in, in.Ports.Dashboard)
	if address == "" || in.Settings == nil || !in.Auth.TokenMode || in.WhyNoTokenTest() != "" {
		r.Token.Forget(key)
		return nil
	}
	if result := r.Token.Result(key, probe.Target{Pod: head.UID, Address: address}); result != "" {
		return &v1alpha1.HeadTest{Head: head.UID, Result: result}
	}
	return nil
}
