// Package platform finds out what kind of cluster rayguard runs on.
package platform

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// APIs says which optional APIs the cluster serves.
type APIs struct {
	RayClusters, RayJobs, RayServices                    bool
	Routes                                               bool
	IngressConfig, APIServerConfig, AuthenticationConfig bool
	ProxyConfig, ConsoleConfig                           bool
	HTTPRoutes, TLSRoutes, BackendTLSPolicies            bool
	Gateways, GatewayClasses                             bool
	// AdminNetworkPolicies is whether that kind is served. ClusterNetworkPolicies is the version at which its successor is, or empty.
	AdminNetworkPolicies   bool
	ClusterNetworkPolicies string
	// LacksTokenMode is set if KubeRay is known to be older than its field authOptions.
	LacksTokenMode bool
}

// byGroup maps each optional group to its resources. All are used at version v1.
func (a *APIs) byGroup() map[string]map[string]*bool {
	return map[string]map[string]*bool{
		"ray.io":             {"rayclusters": &a.RayClusters, "rayjobs": &a.RayJobs, "rayservices": &a.RayServices},
		"route.openshift.io": {"routes": &a.Routes},
		"config.openshift.io": {
			"ingresses":       &a.IngressConfig,
			"apiservers":      &a.APIServerConfig,
			"authentications": &a.AuthenticationConfig,
			"consoles":        &a.ConsoleConfig,
			"proxies":         &a.ProxyConfig,
		},
		"gateway.networking.k8s.io": {
			"httproutes":         &a.HTTPRoutes,
			"tlsroutes":          &a.TLSRoutes,
			"backendtlspolicies": &a.BackendTLSPolicies,
			"gateways":           &a.Gateways,
			"gatewayclasses":     &a.GatewayClasses,
		},
	}
}

// DiscoveryLag is how long after its event a CRD's change may show in discovery.
const DiscoveryLag = 8 * time.Second

// IsOptionalCRD reports whether the CRD of this name bears on APIs.
func IsOptionalCRD(name string) bool {
	for group, resources := range new(APIs).byGroup() {
		for resource := range resources {
			if name == resource+"."+group {
				return true
			}
		}
	}
	return strings.HasSuffix(name, "."+NetworkPolicyGroup)
}

// NetworkPolicyGroup has the policies by which an admin overrules NetworkPolicies.
const NetworkPolicyGroup = "policy.networking.k8s.io"

// served names the resources at one version of a group.
func served(ctx context.Context, api rest.Interface, group, version string) (sets.Set[string], error) {
	var list metav1.APIResourceList
	body, err := api.Get().AbsPath("/apis", group, version).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("discovering %s/%s: %w", group, version, err)
	}
	resources := sets.New[string]()
	for _, resource := range list.APIResources {
		resources.Insert(resource.Name)
	}
	return resources, nil
}

func (a *APIs) discoverAdminPolicies(ctx context.Context, api rest.Interface) error {
	if _, err := api.Get().AbsPath("/apis", NetworkPolicyGroup).DoRaw(ctx); apierrors.IsNotFound(err) {
		return nil
	}
	for _, version := range []string{"v1alpha1", "v1alpha2", "v1beta1"} {
		resources, err := served(ctx, api, NetworkPolicyGroup, version)
		if err != nil {
			return err
		}
		a.AdminNetworkPolicies = a.AdminNetworkPolicies || resources.Has("adminnetworkpolicies")
		if resources.Has("clusternetworkpolicies") {
			a.ClusterNetworkPolicies = version
		}
	}
	return nil
}

// Discover asks the API server. An API that fails to answer is an error, never "absent".
func Discover(ctx context.Context, api rest.Interface) (APIs, error) {
	var apis APIs
	for group, wanted := range apis.byGroup() {
		resources, err := served(ctx, api, group, "v1")
		if err != nil {
			return APIs{}, err
		}
		for name, isServed := range wanted {
			*isServed = resources.Has(name)
		}
	}
	err := apis.discoverAdminPolicies(ctx, api)
	if err == nil && apis.RayClusters {
		apis.LacksTokenMode, err = lacksTokenMode(ctx, api)
	}
	return apis, err
}

// lacksTokenMode searches KubeRay's published schema, which any user may read. That appears a moment after its CRDs.
func lacksTokenMode(ctx context.Context, api rest.Interface) (bool, error) {
	schema, err := api.Get().AbsPath("/openapi/v3/apis/ray.io/v1").DoRaw(ctx)
	if err != nil && !apierrors.IsNotFound(err) {
		return false, fmt.Errorf("reading the schema of ray.io/v1: %w", err)
	}
	return bytes.Contains(schema, []byte(`"headGroupSpec"`)) && !bytes.Contains(schema, []byte(`"authOptions"`)), nil
}

// RayKinds returns an empty object of each of KubeRay's kinds that is served.
func (a APIs) RayKinds() []client.Object {
	return servedKinds(map[client.Object]bool{&rayv1.RayCluster{}: a.RayClusters, &rayv1.RayJob{}: a.RayJobs, &rayv1.RayService{}: a.RayServices})
}

// ConfigKinds is RayKinds for OpenShift's configuration.
func (a APIs) ConfigKinds() []client.Object {
	return servedKinds(map[client.Object]bool{
		&configv1.Ingress{}:        a.IngressConfig,
		&configv1.APIServer{}:      a.APIServerConfig,
		&configv1.Authentication{}: a.AuthenticationConfig,
		&configv1.Console{}:        a.ConsoleConfig,
		&configv1.Proxy{}:          a.ProxyConfig,
	})
}

func servedKinds(isServed map[client.Object]bool) []client.Object {
	return slices.DeleteFunc(slices.Collect(maps.Keys(isServed)), func(kind client.Object) bool { return !isServed[kind] })
}
