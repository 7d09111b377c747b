package directory

import (
	"cmp"
	"context"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/proxy/charged"
	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// The indexes of sites. The first two take a Target's Path.
const (
	byDashboardOf = "dashboard"
	byAppsOf      = "apps"
	byHost        = "host"
	byRelayHost   = "relay"
	byTenant      = "tenant"
)

type site = v1alpha1.RayGuardSite

var siteIndexers = cache.Indexers{
	byHost:        indexSites(func(s *site) (string, bool) { return s.Spec.Host, true }),
	byDashboardOf: indexSites(func(s *site) (string, bool) { return proxyconfig.TargetOf(s).Path(), s.Spec.App == "" }),
	byAppsOf:      indexSites(func(s *site) (string, bool) { return proxyconfig.TargetOf(s).Path(), s.Spec.App != "" }),
	byTenant:      indexSites(func(s *site) (string, bool) { return s.Spec.Target.Namespace, s.Spec.App == "" }),
	byRelayHost: indexSites(func(s *site) (string, bool) {
		host := ptr.Deref(s.Spec.Cluster, v1alpha1.SiteCluster{}).RelayHost
		return host, host != ""
	}),
}

func indexSites(keyOf func(*site) (key string, applies bool)) cache.IndexFunc {
	return func(obj any) ([]string, error) {
		if key, applies := keyOf(obj.(*site)); applies {
			return []string{key}, nil
		}
		return nil, nil
	}
}

func watchSites(ctx context.Context, config proxyconfig.Config, ownKinds rest.Interface, budget *limits.Budget) *charged.Store {
	return charged.Start(ctx, charged.Kind[*site]{
		Source: listwatch.Source[*site]{
			Client:        ownKinds,
			Resource:      "rayguardsites",
			Namespace:     config.Namespace,
			LabelSelector: names.LabelProxy + "=" + config.Name,
			Empty:         &site{},
			SmallObjects:  true,
			Trim:          func(full *site) *site { return &site{ObjectMeta: charged.Version(full), Spec: full.Spec} },
		},
		Indexers:    siteIndexers,
		IsEssential: true,
		Tenant:      func(s *site) string { return s.Spec.Target.Namespace },
	}, budget)
}

// find returns nil if there is no such site.
func (d Shared) find(index, key string) *site {
	return cmp.Or(listwatch.ByIndex[*site](d.sites, index, key)...)
}

// cluster returns the site of a cluster's own dashboard, or nil while the operator has written none.
func (d Shared) cluster(namespace, name string) *site {
	found := d.find(byDashboardOf, names.Target{Namespace: namespace, Resource: names.RayClusters, Name: name}.Path())
	if found == nil || found.Spec.Cluster == nil {
		return nil
	}
	return found
}
