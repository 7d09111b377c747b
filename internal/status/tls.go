package status

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/issuecert"
	"github.com/rayguard/rayguard/internal/policy"
	"github.com/rayguard/rayguard/internal/rayspec"
)

var stuckReasons = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "CrashLoopBackOff"}

// WantsTLS reports whether a cluster that started now would get our certificates.
func (o *Observed) WantsTLS() bool {
	return o.Settings != nil && o.Settings.TLS && o.Webhooks && rayspec.ClusterTLS(&o.Ray.Spec) == rayspec.TLSUnset
}

func (o *Observed) tls() metav1.Condition {
	encrypted := o.Pods.Where(rayspec.HasCertificate)
	plain := o.Pods.Where(func(pod *corev1.Pod) bool { return !rayspec.HasCertificate(pod) })
	if !o.WantsTLS() && len(encrypted) == 0 {
		return o.withoutOurTLS()
	}
	if problem := worst(ok, o.stepOutcome(StepCA), o.certificates(encrypted)); problem != ok {
		return problem
	}
	switch {
	case len(plain) > 0:
		return no(v1alpha1.ReasonRestartRequired, fmt.Sprintf("Started without a certificate: %s. %s", podNames(plain), o.restartAdvice()))
	case !o.WantsTLS():
		return yes(v1alpha1.ReasonRestartRequired, fmt.Sprintf("TLS is no longer asked of rayguard, but is still in use by %s. %s", podNames(encrypted), o.restartAdvice()))
	default:
		return yes(v1alpha1.ReasonEncrypted, "Each pod gets its own certificate from the cluster's CA, and Ray's gRPC ports demand one.")
	}
}

func (o *Observed) withoutOurTLS() metav1.Condition {
	choice := rayspec.ClusterTLS(&o.Ray.Spec)
	switch {
	case choice == rayspec.TLSOwn:
		return yes(v1alpha1.ReasonOwnTLS, "The cluster brings its own certificates, and is left alone.")
	case choice == rayspec.TLSOwnUnknown:
		return metav1.Condition{
			Status: metav1.ConditionUnknown, Reason: v1alpha1.ReasonOwnTLS,
			Message: "The cluster has TLS variables of its own, and is left alone. Set RAY_USE_TLS to 1 beside them, or remove them to get rayguard's certificates.",
		}
	case o.Settings == nil || !o.Settings.TLS:
		return no(v1alpha1.ReasonDisabled, "The policy's tls.enabled is false.")
	case choice == rayspec.TLSRefused:
		return no(v1alpha1.ReasonTLSRefused, "The cluster turns TLS off, and the policy demands it. Remove RAY_USE_TLS from its containers. "+o.restartAdvice())
	default:
		return no(v1alpha1.ReasonWebhooksDisabled, "TLS is off: the operator runs with ENABLE_WEBHOOKS=false, so nothing gives pods certificates. Install it with its webhooks.")
	}
}

func (o *Observed) certificates(pods rayspec.Pods) metav1.Condition {
	for _, pod := range pods {
		if problem := issuerProblem(pod); problem != "" {
			return no(v1alpha1.ReasonCertificateFailed, fmt.Sprintf("The pod %s gets no certificate: %s. See: kubectl describe pod %[1]s -n %[3]s", pod.Name, clip(problem), pod.Namespace))
		}
	}
	if o.CA == nil {
		return ok
	}
	if stale := pods.Where(func(pod *corev1.Pod) bool {
		receipt, issued := receiptOf(pod)
		return issued && receipt.CAKeyID != o.CA.KeyID()
	}); len(stale) > 0 {
		return no(v1alpha1.ReasonRestartRequired, fmt.Sprintf("The CA was replaced, so new pods and clients cannot talk to %s. %s", podNames(stale), o.restartAdvice()))
	}
	if expiring := pods.Where(func(pod *corev1.Pod) bool {
		due, issued := o.restartDue(pod)
		return issued && !o.Now.Before(due)
	}); len(expiring) > 0 {
		return no(v1alpha1.ReasonRestartRequired, fmt.Sprintf("Ray reads certificates only at start, and those of %s expire soon or have expired. %s", podNames(expiring), o.restartAdvice()))
	}
	return ok
}

// issuerProblem gives the same words for each phase of a back-off loop.
func issuerProblem(pod *corev1.Pod) string {
	issuer := rayspec.IssuerStatus(pod)
	if issuer == nil {
		return ""
	}
	waiting, ended := issuer.State.Waiting, issuer.State.Terminated
	switch {
	case waiting != nil && slices.Contains(stuckReasons, waiting.Reason) && strings.Contains(waiting.Reason, "Image"):
		return "rayguard's image cannot be pulled; check the policy's dashboard.imagePullSecrets"
	case (waiting != nil && slices.Contains(stuckReasons, waiting.Reason)) || (ended != nil && ended.ExitCode != 0):
		return "its init container " + issuer.Name + " fails"
	default:
		return ""
	}
}

func receiptOf(pod *corev1.Pod) (issuecert.Receipt, bool) {
	var receipt issuecert.Receipt
	issuer := rayspec.IssuerStatus(pod)
	return receipt, issuer != nil && issuer.State.Terminated != nil && json.Unmarshal([]byte(issuer.State.Terminated.Message), &receipt) == nil
}

// Validity is the life of the cluster's CA.
func (o *Observed) Validity() time.Duration {
	if o.Settings == nil {
		return policy.DefaultValidity
	}
	return o.Settings.Validity
}

// restartDue leaves a tenth of the validity, and at most a month, to restart a pod in.
func (o *Observed) restartDue(pod *corev1.Pod) (time.Time, bool) {
	receipt, issued := receiptOf(pod)
	return receipt.NotAfter.Add(-min(o.Validity()/10, 30*24*time.Hour)), issued
}

// RestartsDue returns the times at which pods' certificates will call for a restart.
func (o *Observed) RestartsDue() []time.Time {
	var times []time.Time
	for _, pod := range o.Pods {
		if due, issued := o.restartDue(pod); issued && due.After(o.Now) {
			times = append(times, due)
		}
	}
	return times
}

// EarliestExpiry is when the first certificate in use by the cluster expires, or zero.
func (o *Observed) EarliestExpiry() time.Time {
	if o.CA == nil {
		return time.Time{}
	}
	earliest := o.CA.Cert.NotAfter
	for _, pod := range o.Pods {
		if receipt, issued := receiptOf(pod); issued && receipt.NotAfter.Before(earliest) {
			earliest = receipt.NotAfter
		}
	}
	return earliest
}

func (o *Observed) restartAdvice() string {
	if owner := rayspec.Owner(o.Ray); owner != nil {
		return fmt.Sprintf("When its work allows, have the %s %s make a new cluster.", owner.Kind, owner.Name)
	}
	return fmt.Sprintf(`When its work allows, run kubectl patch raycluster %s -n %s --type=merge -p '{"spec":{"suspend":true}}', and once the pods are gone, the same with false.`,
		o.Ray.Name, o.Ray.Namespace)
}

func podNames(pods rayspec.Pods) string {
	const shown = 3
	var listed []string
	for _, pod := range pods[:min(len(pods), shown)] {
		listed = append(listed, pod.Name)
	}
	if len(pods) > shown {
		return strings.Join(listed, ", ") + " and more"
	}
	return strings.Join(listed, ", ")
}
