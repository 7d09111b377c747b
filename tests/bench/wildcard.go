package main

import (
	"context"
	"errors"
	"fmt"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/tests/fixture"
)

// measureWildcard secures the same fleet under a Shared proxy with an Ingress for each host, and with one for all.
func (b bench) measureWildcard(ctx context.Context) error {
	for _, routing := range []v1alpha1.Routing{v1alpha1.RoutingPerHost, v1alpha1.RoutingWildcard} {
		err := withFleet(ctx, b.clusters, func(f *fleet) error {
			used, err := f.secure(ctx, "", fixture.Ingress, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Exposure.Routing = routing })
			var ingresses networkingv1.IngressList
			if err := errors.Join(err, f.Client.List(ctx, &ingresses)); err != nil {
				return err
			}
			summary.add(fmt.Sprint(routing, ", Ingresses"), float64(len(ingresses.Items)))
			summary.add(fmt.Sprint(routing, ", requests"), used.requests)
			summary.add(fmt.Sprint(routing, ", seconds"), used.seconds)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
