package survey

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Live reads a survey from the API server. It lists each kind once for all namespaces, where the user may.
type Live struct {
	API discovery.DiscoveryInterface
	// Namespace is where the subjects are. It is empty for all.
	Namespace string
}

// ForCheck finds the RayClusters, the parents that will get one, and all that calls them or leads to them.
func (l Live) ForCheck(ctx context.Context) (*Survey, error) {
	r, err := l.readSubjects(ctx)
	if err != nil {
		return nil, err
	}
	r.Subjects = withParentsOptions(r.Subjects, true)
	r.readSurroundings(ctx)
	sawAllPods := r.read(ctx, kind{resource: "pods", required: true})
	r.OnlyNearby = !sawAllPods
	r.read(ctx, kind{resource: "configmaps"})
	r.read(ctx, kind{group: "apps", resource: "deployments"})
	r.read(ctx, kind{group: "apps", resource: "statefulsets"})
	r.read(ctx, kind{group: "batch", resource: "cronjobs"})
	r.Subjects = slices.DeleteFunc(r.Subjects, func(s Subject) bool { return l.Namespace != "" && s.Meta.Namespace != l.Namespace })
	return r.finish()
}

// ForAudit finds the RayClusters, all pods with Ray's labels, and all that leads to them.
func (l Live) ForAudit(ctx context.Context) (*Survey, error) {
	r, err := l.readSubjects(ctx)
	if err != nil {
		return nil, err
	}
	clusters := withParentsOptions(r.Subjects, false)
	r.read(ctx, kind{resource: "pods", required: true, onlyNearby: true})
	for name, namespace := range r.Namespaces {
		if len(namespace.RayPods) > 0 {
			r.nearby.Insert(name)
		}
	}
	r.readSurroundings(ctx)
	r.Subjects = clusters // Without the specs inside other kinds, which do not run.
	return r.finish()
}

func (l Live) readSubjects(ctx context.Context) (*reader, error) {
	r, err := newReader(l)
	if err != nil {
		return nil, err
	}
	ray := rayv1.GroupVersion.Group
	if clusters, isServed := r.served[schema.GroupResource{Group: ray, Resource: names.RayClusters}]; isServed {
		if err := r.list(ctx, clusters, l.Namespace); err != nil {
			return nil, err
		}
	}
	r.updateNearby()
	for _, parents := range []string{names.RayJobs, names.RayServices, "raycronjobs"} {
		r.read(ctx, kind{group: ray, resource: parents, onlyNearby: true})
	}
	r.updateNearby()
	return r, r.err
}

// withParentsOptions returns the clusters, each with the annotations of its RayJob or RayService.
// addWaiting adds the parents that have no cluster now and will get one.
func withParentsOptions(all []Subject, addWaiting bool) (subjects []Subject) {
	byParent := map[types.UID][]int{}
	for _, subject := range all { // Clusters come first.
		if subject.Kind == rayspec.KindRayCluster {
			if parent := rayspec.Parent(&subject.Meta); parent != nil {
				byParent[parent.UID] = append(byParent[parent.UID], len(subjects))
			}
			subjects = append(subjects, subject)
			continue
		}
		owned := byParent[subject.Meta.UID]
		for _, i := range owned {
			subjects[i].Options = subject.Options
			subjects[i].InnerImage = subject.InnerImage
			subjects[i].GetsGateway = subject.GetsGateway
			subjects[i].caller = cmp.Or(subject.caller, subjects[i].caller) // The parent's spec has more addresses.
		}
		if addWaiting && len(owned) == 0 && subject.caller != nil {
			subjects = append(subjects, subject)
		}
	}
	return subjects
}

func (r *reader) readSurroundings(ctx context.Context) {
	r.readNamespaces(ctx)
	r.readPolicies(ctx)
	r.read(ctx, kind{group: networkingv1.GroupName, resource: "networkpolicies", required: true, onlyNearby: true})
	r.read(ctx, kind{group: v1alpha1.GroupVersion.Group, resource: "rayaccesses", required: true, onlyNearby: true})
	r.read(ctx, kind{resource: "services", required: true})
	r.read(ctx, kind{group: networkingv1.GroupName, resource: "ingresses", required: true})
	for _, added := range r.addedKinds() {
		r.read(ctx, added)
	}
}

// skippedGroups have many objects, none of which is a caller or a route.
var skippedGroups = sets.New(
	"operators.coreos.com", "packages.operators.coreos.com", "authorization.openshift.io", "image.openshift.io",
	"build.openshift.io", "template.openshift.io", "quota.openshift.io", "wgpolicyk8s.io", "reports.kyverno.io", "aquasecurity.github.io",
)

// addedKinds returns those that other products have added to Kubernetes. Any of them may be a caller or a route.
func (r *reader) addedKinds() (kinds []kind) {
	for name, served := range r.served {
		isRead := name.Group == rayv1.GroupVersion.Group || name.Group == v1alpha1.GroupVersion.Group
		if served.Namespaced && !isRead && !isBuiltIn(name.Group) && !skippedGroups.Has(name.Group) {
			kinds = append(kinds, kind{group: name.Group, resource: name.Resource})
		}
	}
	slices.SortFunc(kinds, func(a, b kind) int { return strings.Compare(a.group+a.resource, b.group+b.resource) })
	return kinds
}

func (r *reader) readNamespaces(ctx context.Context) {
	namespaces := r.served[schema.GroupResource{Resource: "namespaces"}]
	if err := r.list(ctx, namespaces, ""); err == nil {
		return
	}
	// A user who may not list namespaces may still get their own.
	for name := range r.nearby {
		var namespace corev1.Namespace
		raw, err := r.API.RESTClient().Get().AbsPath("/api/v1/namespaces", name).DoRaw(ctx)
		if cmp.Or(err, json.Unmarshal(raw, &namespace)) == nil {
			r.namespace(name).Meta = &namespace.ObjectMeta
		}
	}
}

func (r *reader) readPolicies(ctx context.Context) {
	policies, isServed := r.served[schema.GroupResource{Group: v1alpha1.GroupVersion.Group, Resource: "rayguardpolicies"}]
	if !isServed {
		return
	}
	err := r.each(ctx, policies, "", func(o manifest.Object) error { // Not strictly, since the operator may be newer.
		return decode(o, func(policy *v1alpha1.RayGuardPolicy) { r.Policies = append(r.Policies, *policy) })
	})
	r.PoliciesAreHidden = apierrors.IsForbidden(err)
	if !r.PoliciesAreHidden {
		r.err = errors.Join(r.err, err)
	}
}

func (r *reader) finish() (*Survey, error) {
	if r.err != nil {
		return nil, fmt.Errorf("the result would be incomplete: %w", r.err)
	}
	r.Index()
	return r.Survey, nil
}
