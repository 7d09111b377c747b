package survey

import (
	"cmp"
	"context"
	"encoding/json"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/pager"

	"github.com/rayguard/rayguard/internal/plugin/manifest"
)

// pageSize bounds the memory that a listing takes.
const pageSize = 2000

// reader lists kinds into a survey.
type reader struct {
	Live
	*Survey
	served map[schema.GroupResource]metav1.APIResource
	// nearby are the namespaces that have something to report on.
	nearby sets.Set[string]
	err    error
}

// kind is one to be listed.
type kind struct {
	group, resource string
	// required is set where a result without it would mislead.
	required bool
	// onlyNearby is set where other namespaces do not matter.
	onlyNearby bool
}

func newReader(live Live) (*reader, error) {
	lists, err := live.API.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) { // A server that is down serves no routes either.
		return nil, err
	}
	r := &reader{
		Live:   live,
		Survey: New(),
		served: map[schema.GroupResource]metav1.APIResource{},
		nearby: sets.New[string](),
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, lists) {
		version, _ := schema.ParseGroupVersion(list.GroupVersion)
		for _, resource := range list.APIResources {
			resource.Group = version.Group
			resource.Version = version.Version
			r.served[schema.GroupResource{Group: version.Group, Resource: resource.Name}] = resource
		}
	}
	return r, nil
}

func (r *reader) updateNearby() {
	for _, subject := range r.Subjects {
		r.nearby.Insert(subject.Meta.Namespace)
	}
	if r.Namespace != "" {
		r.nearby.Insert(r.Namespace)
	}
}

// read lists a kind in all namespaces or, if the user may not, in each nearby one. It reports whether it saw all namespaces.
func (r *reader) read(ctx context.Context, k kind) (everywhere bool) {
	resource, isServed := r.served[schema.GroupResource{Group: k.group, Resource: k.resource}]
	if !isServed || r.err != nil {
		return true
	}
	if !k.onlyNearby || r.Namespace == "" {
		if err := r.list(ctx, resource, metav1.NamespaceAll); !apierrors.IsForbidden(err) {
			r.noteFailure(k, resource, err, sets.List(r.nearby)...)
			return true
		}
	}
	for _, namespace := range sets.List(r.nearby) {
		err := r.list(ctx, resource, namespace)
		r.noteFailure(k, resource, err, namespace)
	}
	return false
}

func (r *reader) noteFailure(k kind, resource metav1.APIResource, err error, namespaces ...string) {
	if err == nil {
		return
	}
	if k.required {
		r.err = cmp.Or(r.err, err)
		return
	}
	for _, name := range namespaces {
		n := r.namespace(name)
		n.Hidden = append(n.Hidden, resource.Kind)
	}
}

func (r *reader) list(ctx context.Context, resource metav1.APIResource, namespace string) error {
	return r.each(ctx, resource, namespace, r.add)
}

// each visits one page while the API server sends the next.
func (r *reader) each(ctx context.Context, resource metav1.APIResource, namespace string, visit func(manifest.Object) error) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.fetch(ctx, resource, namespace, options)
	}}
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object, err := manifest.Read(item.(*runtime.Unknown).Raw)
		if err != nil {
			return err
		}
		object.TypeMeta = metav1.TypeMeta{APIVersion: path.Join(resource.Group, resource.Version), Kind: resource.Kind}
		return visit(object)
	})
}

func (r *reader) fetch(ctx context.Context, resource metav1.APIResource, namespace string, options metav1.ListOptions) (runtime.Object, error) {
	prefix := path.Join("/apis", resource.Group, resource.Version)
	if resource.Group == "" {
		prefix = "/api/v1"
	}
	result := r.API.RESTClient().Get().
		AbsPath(prefix).
		NamespaceIfScoped(namespace, namespace != "").
		Resource(resource.Name).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeJSON).
		Do(ctx)
	raw, _ := result.Raw()
	var fetched metav1.List
	err := cmp.Or(result.Error(), json.Unmarshal(raw, &fetched))
	for i, item := range fetched.Items {
		fetched.Items[i].Object = &runtime.Unknown{Raw: item.Raw}
	}
	return &fetched, err
}
