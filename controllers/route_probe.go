package controllers

import (
	"context"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// routeFailuresToReport leaves every API server time to load a new guard.
const routeFailuresToReport = 6

// testRouteGuard finds out, until ctx ends, whether guards apply to Routes. OpenShift serves those from a server of its own.
func (d *deps) testRouteGuard(ctx context.Context) {
	failures := 0
	var tested types.UID
	repeatTest(ctx, func() bool {
		if guard := d.hostsGuardInForce(ctx); guard != tested {
			failures = 0
			tested = guard
		}
		if tested == "" {
			return false
		}
		err := d.view.Live.Create(ctx, platform.TestRoute(d.Operator.Namespace), client.DryRunAll)
		failures++
		if err != nil {
			failures = 0
		}
		if failures >= routeFailuresToReport || platform.IsGuardsRefusal(err) { // Any other refusal shows nothing.
			report(d, &d.view.RoutesUnguarded, err == nil)
		}
		return err != nil || failures >= routeFailuresToReport
	})
}

// hostsGuardInForce returns the UID of the guard's binding. It is empty unless the guard is stored as we write it.
func (d *deps) hostsGuardInForce(ctx context.Context) types.UID {
	read := d.view.Reader(ctx)
	guard := cache.Get[admissionv1.ValidatingAdmissionPolicy](read, "", names.HostsGuard)
	binding := cache.Get[admissionv1.ValidatingAdmissionPolicyBinding](read, "", names.HostsGuard)
	hasTest := func(rule admissionv1.Validation) bool { return strings.Contains(rule.Expression, names.TestRoute) }
	if guard == nil || binding == nil || !slices.ContainsFunc(guard.Spec.Validations, hasTest) {
		return ""
	}
	return binding.UID
}
