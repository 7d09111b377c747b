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
	"github.com/rayguard/rayguard/internal/operator/plan"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

var stuckReasons = []string{"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "CreateContainerConfigError", "CrashLoopBackOff"}

func (c *cluster) tls() metav1.Condition {
	encrypted := c.Pods.Where(rayspec.HasCertificate)
	plain := c.Pods.Where(func(pod *corev1.Pod) bool { return !rayspec.HasCertificate(pod) })
	wantsDashboardTLS := c.Settings != nil && c.Settings.DashboardTLS() && c.DashboardURL != ""
	if !c.Encryption.Wanted && len(encrypted) == 0 {
		condition := c.withoutOurTLS()
		if wantsDashboardTLS {
			condition.Message += " Without rayguard's certificates, the policy's tls.dashboard cannot apply, " +
				"and the proxy reaches the dashboard in plain HTTP."
		}
		return condition
	}
	if problem := worstOf(noProblem, c.stepOutcome(plan.StepCA), c.certificates(encrypted)); problem != noProblem {
		return problem
	}
	switch {
	case c.Encryption.FailedTest:
		return c.failedTest()
	case len(plain) > 0:
		return conditionFalse(v1alpha1.ReasonRestartRequired, fmt.Sprintf(
			"Started without a certificate: %s. %s", podNames(plain), c.restartAdvice()))
	case c.Encryption.Verdict == encryption.Untested:
		return c.untested()
	case !c.Encryption.Wanted:
		return conditionTrue(v1alpha1.ReasonRestartRequired, fmt.Sprintf(
			"TLS is no longer asked of rayguard, but is still in use by %s. %s", podNames(encrypted), c.restartAdvice()))
	case wantsDashboardTLS && c.Pods.Head() != nil && !rayspec.HasDashboardTLS(c.Pods.Head()):
		return conditionFalse(v1alpha1.ReasonRestartRequired, fmt.Sprintf(
			"%s started before the policy had tls.dashboard, so the proxy still reaches its dashboard in plain HTTP. %s",
			c.Pods.Head().Name, c.restartAdvice()))
	}
	message := "Each pod gets its own certificate from the cluster's CA, and Ray's gRPC ports demand one."
	if wantsDashboardTLS {
		message += " The proxy reaches the dashboard over mutual TLS."
	}
	if rayspec.TLSDropsMetrics(&c.Ray.Spec) {
		message += " " + findings.MetricsAdvice + "."
	}
	return conditionTrue(v1alpha1.ReasonEncrypted, message)
}

func (c *cluster) failedTest() metav1.Condition {
	const found = "The head accepted a test connection without a certificate, so its command or its image turns TLS off"
	if c.Settings != nil && c.Settings.Admission.TLSOff != v1alpha1.AdmissionRefuse {
		return conditionFalse(v1alpha1.ReasonTLSExempt, found+", which the policy's admission.tlsOff allows.")
	}
	return conditionFalse(v1alpha1.ReasonTLSRefused, found+". Remove what changes RAY_USE_TLS there. "+c.restartAdvice())
}

func (c *cluster) untested() metav1.Condition {
	if c.Encryption.Verdict != encryption.Untested {
		return noProblem
	}
	return conditionUnknown(v1alpha1.ReasonTLSUntested, "Each pod gets a certificate, but the head's command or image may keep Ray from using it. "+
		"rayguard opens the client port once a test connection has shown that the head demands one. If that lasts after the head is up, "+
		"check that Ray listens on the client port, and that nothing keeps the operator's pods from connecting to it.")
}

func (c *cluster) withoutOurTLS() metav1.Condition {
	choice := rayspec.ClusterTLS(&c.Ray.Spec)
	plain := c.Pods.Where(func(pod *corev1.Pod) bool { return !rayspec.HasOwnCertificate(pod) })
	switch {
	case c.Encryption.Foreign && len(c.Pods) == 0:
		return conditionUnknown(v1alpha1.ReasonOwnTLS, "OpenShift AI is expected to give the pods their certificates. The first pod will show that.")
	case c.Encryption.Foreign && len(plain) > 0:
		return conditionFalse(v1alpha1.ReasonRestartRequired, fmt.Sprintf(
			"The other pods have certificates from someone else, but there is none for %s. %s",
			podNames(plain), c.restartAdvice()))
	case c.Encryption.Foreign:
		return conditionTrue(v1alpha1.ReasonOwnTLS,
			"The pods have certificates from someone else, such as OpenShift AI, and are left alone. "+
				"Pods that start without any get rayguard's after a restart.")
	case len(rayspec.GroupsWithoutOwnTLS(&c.Ray.Spec)) > 0:
		return conditionFalse(v1alpha1.ReasonTLSIncomplete, fmt.Sprintf("The spec sets Ray's TLS variables, but not in the group %s, so its pods cannot join. "+
			"Set them in every group, or remove them all to get rayguard's certificates.", clip(strings.Join(rayspec.GroupsWithoutOwnTLS(&c.Ray.Spec), ", "))))
	case choice == rayspec.TLSOwn && c.Encryption.Verdict == encryption.Plain:
		return conditionFalse(v1alpha1.ReasonRestartRequired,
			"The spec now brings its own certificates, but pods that started without them still run. "+c.restartAdvice())
	case choice == rayspec.TLSOwn:
		return conditionTrue(v1alpha1.ReasonOwnTLS, "The cluster brings its own certificates, and is left alone.")
	case choice == rayspec.TLSOwnUnknown:
		return conditionUnknown(v1alpha1.ReasonOwnTLS,
			"The cluster has TLS variables of its own, and is left alone. Set RAY_USE_TLS to 1 beside them, or remove them to get rayguard's certificates.")
	case c.Settings == nil || !c.Settings.TLS:
		return conditionFalse(v1alpha1.ReasonDisabled, "The policy's tls.enabled is false.")
	case choice == rayspec.TLSRefused && c.Settings.Admission.TLSOff != v1alpha1.AdmissionRefuse:
		return conditionFalse(v1alpha1.ReasonTLSExempt, "The cluster turns TLS off, which the policy's admission.tlsOff allows.")
	case choice == rayspec.TLSRefused:
		return conditionFalse(v1alpha1.ReasonTLSRefused,
			"The cluster turns TLS off, and the policy demands it. "+
				"Remove RAY_USE_TLS and all RAY_TLS_ variables from its containers. "+c.restartAdvice())
	default:
		return conditionFalse(v1alpha1.ReasonWebhooksDisabled, "TLS is off, because rayguard's webhooks do not see this namespace's pods. "+
			"The operator runs with ENABLE_WEBHOOKS=false, or its chart's webhooks.namespaceSelector leaves the namespace out. "+
			"Ask an admin to change that.")
	}
}

func (c *cluster) certificates(pods rayspec.Pods) metav1.Condition {
	for _, pod := range pods {
		if problem := issuerProblem(pod); problem != "" {
			return conditionFalse(v1alpha1.ReasonCertificateFailed, fmt.Sprintf(
				"The pod %s gets no certificate: %s. See: kubectl describe pod %[1]s -n %[3]s",
				pod.Name, clip(problem), pod.Namespace))
		}
	}
	if c.ca == nil {
		return noProblem
	}
	stale := pods.Where(func(pod *corev1.Pod) bool {
		receipt, issued := receiptOf(pod)
		return issued && receipt.CAKeyID != c.ca.KeyID()
	})
	if len(stale) > 0 {
		return conditionFalse(v1alpha1.ReasonRestartRequired, fmt.Sprintf(
			"The CA was replaced, so new pods and clients cannot talk to %s. %s", podNames(stale), c.restartAdvice()))
	}
	expiring := pods.Where(func(pod *corev1.Pod) bool {
		due, issued := c.restartDue(pod)
		return issued && !c.Now.Before(due)
	})
	if len(expiring) > 0 {
		return conditionFalse(v1alpha1.ReasonRestartRequired, fmt.Sprintf(
			"Ray reads certificates only at start, and those of %s expire soon or have expired. %s", podNames(expiring), c.restartAdvice()))
	}
	return noProblem
}

// issuerProblem gives the same words for each phase of a back-off loop.
func issuerProblem(pod *corev1.Pod) string {
	issuer := rayspec.IssuerStatus(pod)
	if issuer == nil {
		return ""
	}
	waiting := issuer.State.Waiting
	ended := issuer.State.Terminated
	isStuck := waiting != nil && slices.Contains(stuckReasons, waiting.Reason)
	switch {
	case isStuck && strings.Contains(waiting.Reason, "Image"):
		return "rayguard's image cannot be pulled; check the policy's dashboard.imagePullSecrets"
	case isStuck || (ended != nil && ended.ExitCode != 0):
		return "its init container " + issuer.Name + " fails"
	default:
		return ""
	}
}

// receiptOf reads the issuer's termination message. It is false until the pod has its certificate.
func receiptOf(pod *corev1.Pod) (pki.Receipt, bool) {
	var receipt pki.Receipt
	issuer := rayspec.IssuerStatus(pod)
	if issuer == nil || issuer.State.Terminated == nil {
		return receipt, false
	}
	err := json.Unmarshal([]byte(issuer.State.Terminated.Message), &receipt)
	return receipt, err == nil
}

// restartDue leaves a tenth of the validity, and at most a month, to restart a pod in.
func (c *cluster) restartDue(pod *corev1.Pod) (time.Time, bool) {
	receipt, issued := receiptOf(pod)
	margin := min(c.Settings.CAValidity()/10, 30*24*time.Hour)
	return receipt.NotAfter.Add(-margin), issued
}

func (c *cluster) restartAdvice() string {
	if owner := rayspec.Parent(c.Ray); owner != nil {
		return fmt.Sprintf("When its work allows, have the %s %s make a new cluster.", owner.Kind, owner.Name)
	}
	return fmt.Sprintf(`When its work allows, run kubectl patch raycluster %s -n %s --type=merge -p '{"spec":{"suspend":true}}', `+
		"and once the pods are gone, the same with false.",
		c.Ray.Name, c.Ray.Namespace)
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
