// Package status turns the inputs, plan and outcome of a reconcile into conditions. It
// does no I/O, and its messages stay the same while nothing changes.
package status

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/operator/plan"
)

const maxErrorLength = 700

// Severity orders conditions by how much they matter to Ready.
type Severity int

const (
	// Healthy is true, or off by choice.
	Healthy Severity = iota
	// Waiting ends by itself, or is a trouble of the cluster's pods that has nothing to do with rayguard.
	Waiting
	// Failing needs someone to act.
	Failing
)

var (
	disabledReasons = []string{
		v1alpha1.ReasonDisabled, v1alpha1.ReasonWebhooksDisabled, v1alpha1.ReasonOwnTLS, v1alpha1.ReasonTLSOff, v1alpha1.ReasonTLSExempt,
		v1alpha1.ReasonLeftToOtherPolicy, v1alpha1.ReasonOneBarrier,
	}
	waitingReasons = []string{
		v1alpha1.ReasonHeadNotReady, v1alpha1.ReasonHeadFailed, v1alpha1.ReasonWorkerFailed,
		v1alpha1.ReasonProxyUnavailable, v1alpha1.ReasonRoutePending, v1alpha1.ReasonAddressPending,
		v1alpha1.ReasonSuspended, v1alpha1.ReasonManagedElsewhere, v1alpha1.ReasonBlocked,
		v1alpha1.ReasonTLSUntested, v1alpha1.ReasonTokenUntested, v1alpha1.ReasonPolicyRemoved,
	}
)

// SeverityOf sorts a condition.
func SeverityOf(condition metav1.Condition) Severity {
	switch {
	case condition.Status == metav1.ConditionTrue || slices.Contains(disabledReasons, condition.Reason):
		return Healthy
	case slices.Contains(waitingReasons, condition.Reason):
		return Waiting
	default:
		return Failing
	}
}

// Merge returns conditions with the transition times that previous still justifies.
func Merge(previous, conditions []metav1.Condition, generation int64) []metav1.Condition {
	var merged []metav1.Condition
	for _, condition := range conditions {
		if old := meta.FindStatusCondition(previous, condition.Type); old != nil && old.Status == condition.Status {
			condition.LastTransitionTime = old.LastTransitionTime
		}
		condition.ObservedGeneration = generation
		meta.SetStatusCondition(&merged, condition)
	}
	return merged
}

// NewProblems returns one condition for each reason that an owner must act on and has not been told of.
func NewProblems(previous, current []metav1.Condition) []metav1.Condition {
	var problems []metav1.Condition
	for _, condition := range current {
		sameReason := func(other metav1.Condition) bool { return other.Reason == condition.Reason }
		told := slices.ContainsFunc(previous, func(old metav1.Condition) bool {
			// Ready only repeats the others.
			return sameReason(old) && (old.Type == condition.Type || old.Message == condition.Message || condition.Type == v1alpha1.ConditionReady)
		})
		needsAction := SeverityOf(condition) == Failing || condition.Reason == v1alpha1.ReasonRestartRequired
		if needsAction && !told && !slices.ContainsFunc(problems, sameReason) {
			problems = append(problems, condition)
		}
	}
	return problems
}

// NewFindings returns the message of one event for all that an owner has not been told of, or is empty.
func NewFindings(known, current []v1alpha1.Finding) string {
	var messages []string
	for _, finding := range current {
		if !slices.Contains(known, finding) {
			messages = append(messages, finding.Reason+": "+finding.Message)
		}
	}
	if len(messages) == 0 {
		return ""
	}
	return clip(strings.Join(messages, ". ")) + ". kubectl rayguard status lists all findings."
}

func conditionTrue(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionTrue, Reason: reason, Message: message}
}

func conditionFalse(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionFalse, Reason: reason, Message: message}
}

func conditionUnknown(reason, message string) metav1.Condition {
	return metav1.Condition{Status: metav1.ConditionUnknown, Reason: reason, Message: message}
}

func withType(conditionType string, condition metav1.Condition) metav1.Condition {
	condition.Type = conditionType
	return condition
}

// worstOf returns the first of the most severe conditions, or fallback if all are fine.
func worstOf(fallback metav1.Condition, conditions ...metav1.Condition) metav1.Condition {
	severity := Healthy
	for _, condition := range conditions {
		if next := SeverityOf(condition); next > severity {
			severity = next
			fallback = conditionFalse(condition.Reason, condition.Message)
		}
	}
	return fallback
}

// noProblem is a condition that worstOf passes over.
var noProblem = conditionTrue(v1alpha1.ReasonAvailable, "")

// Failure turns the error of a write into a condition.
func Failure(err error) metav1.Condition {
	if refused, isApply := errors.AsType[*plan.WriteError](err); isApply && errors.Is(err, plan.ErrNotOurs) {
		return conditionFalse(v1alpha1.ReasonNameConflict, fmt.Sprintf(
			"The %s %s exists and is not rayguard's, so it is left alone. Delete or rename it.", refused.Kind, refused.Name))
	}
	if strings.Contains(err.Error(), "networkpolicies-validation.managed.openshift.io") {
		return conditionFalse(v1alpha1.ReasonWriteFailed, "Managed OpenShift refuses NetworkPolicies in this namespace, so the cluster cannot be isolated, "+
			"and its pods wait for their CA. Move it to a namespace other than default, and whose name does not start with redhat- or openshift-.")
	}
	return conditionFalse(v1alpha1.ReasonWriteFailed, fmt.Sprintf(
		"%s. rayguard keeps trying; remove what refuses it, such as a quota or a missing right.", clip(err.Error())))
}

func clip(text string) string {
	text = strings.TrimSpace(text)
	if len(text) > maxErrorLength {
		return strings.ToValidUTF8(text[:maxErrorLength], "") + "…"
	}
	return strings.TrimSuffix(text, ".")
}

// Earliest returns the first of the times that are not zero, or zero.
func Earliest(times ...time.Time) time.Time {
	var earliest time.Time
	for _, t := range times {
		if !t.IsZero() && (earliest.IsZero() || t.Before(earliest)) {
			earliest = t
		}
	}
	return earliest
}
