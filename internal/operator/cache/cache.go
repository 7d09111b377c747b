package cache

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"
	runtimecache "sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/kube/listwatch"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/operator/owned"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/inuse"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// byCluster indexes pods and RayJobs by the name of their cluster, and our objects too while they have no controller.
const byCluster = "cluster"

type source = listwatch.Source[client.Object]

// Namespace returns an empty namespace in the form that is cached.
func Namespace() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}}
}

// Options are the operator's settings that a View needs.
type Options struct {
	// PolicyGrace is how long a cluster stays protected without a policy.
	PolicyGrace time.Duration
	// CSV names the ClusterServiceVersion under OLM v0. Elsewhere it has only the operator's namespace.
	CSV client.ObjectKey
}

// New declares every cache for apis. Nothing is read until it is started.
func New(
	ctx context.Context, config *rest.Config, httpClient *http.Client, scheme *runtime.Scheme, apis platform.APIs, settings Options,
) (*View, error) {
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	v := &View{
		APIs:       apis,
		budget:     budget{used: map[string]int{}},
		sources:    map[reflect.Type]source{},
		pods:       podTallies{tallies: map[tallyKey]rayspec.Tally{}},
		liveReads:  liveReads{byNamespace: inuse.NewTurns(parallelLiveReads), recent: lru.New(rememberedClusters)},
		departures: departures{grace: settings.PolicyGrace, known: map[string]*knownPolicy{}},
	}
	api := &connector{config: config, httpClient: httpClient, scheme: scheme, mapper: mapper}
	for _, s := range append(sources(apis), installationRoles(settings.CSV)) {
		v.sources[reflect.TypeOf(s.Empty)] = api.connect(s)
	}
	v.addLazyInformers(api, settings.CSV.Namespace)
	v.watchAdminPolicies(api)
	v.rayClient = api.lenientClient(scheme, rayv1.GroupVersion)
	v.metadata, err = metadata.NewForConfigAndClient(config, httpClient)
	if err := errors.Join(api.err, err); err != nil {
		return nil, err
	}
	shared := new(internTable)
	v.Cache, err = runtimecache.New(config, runtimecache.Options{
		HTTPClient:                   httpClient,
		Scheme:                       scheme,
		Mapper:                       mapper,
		NewInformer:                  v.newInformer,
		DefaultTransform:             listwatch.Transform(func(obj client.Object) client.Object { return shared.intern(v.budget.fit(trim(obj))) }),
		DefaultUnsafeDisableDeepCopy: new(true),
		ReaderFailOnMissingInformer:  true,
	})
	if err == nil {
		err = v.addInformers(ctx)
	}
	if err != nil {
		return nil, err
	}
	options := client.Options{HTTPClient: httpClient, Scheme: scheme, Mapper: mapper, FieldOwner: names.ManagedBy}
	if v.Live, err = client.New(config, options); err != nil {
		return nil, err
	}
	// A reconcile that ran ahead of the cache would repeat the writes of the one before.
	options.Cache = &client.CacheOptions{Reader: v.Cache, EnableReadYourWritesConsistency: new(true)}
	v.Client, err = client.New(config, options)
	return v, err
}

// newInformer lists and watches through our own source for a kind, if there is one.
func (v *View) newInformer(
	listWatcher toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	if own, ok := v.sources[reflect.TypeOf(kind)]; ok {
		listWatcher = own.ListWatch()
	}
	informer := toolscache.NewSharedIndexInformer(listWatcher, kind, resync, indexers)
	if _, isKey := kind.(*v1alpha1.RayAccessKey); isKey {
		v.keys = informer.GetIndexer()
	}
	return informer
}

// installationRoles are deleted when rayguard is uninstalled. OLM v0 deletes only the roles that it made for the CSV.
func installationRoles(csv client.ObjectKey) source {
	if csv.Name != "" {
		ofCSV := labels.Set{"olm.owner": csv.Name, "olm.owner.namespace": csv.Namespace, "olm.owner.kind": "ClusterServiceVersion"}
		return source{Empty: &rbacv1.ClusterRole{}, LabelSelector: ofCSV.String()}
	}
	return source{Empty: &rbacv1.ClusterRole{}, FieldSelector: metav1.ObjectNameField + "=" + names.SharedProxyRole}
}

// sources lists what is cached, beside the metadata of namespaces.
func sources(apis platform.APIs) []source {
	all := []source{
		{Empty: &v1alpha1.RayGuardPolicy{}, SmallObjects: true},
		{Empty: &v1alpha1.RayAccessKey{}},
		{Empty: &v1alpha1.RayRun{}, LabelSelector: history.LabelOpen, SmallObjects: true},
		{Empty: &v1alpha1.RayAccessRevocation{}, SmallObjects: true},
		{Empty: &corev1.Pod{}, LabelSelector: names.LabelRayNodeType + " in (head, worker)"},
	}
	for _, kind := range apis.RayKinds() {
		all = append(all, source{Empty: kind})
	}
	for _, kind := range apis.ConfigKinds() {
		all = append(all, source{Empty: kind, FieldSelector: metav1.ObjectNameField + "=" + platform.ConfigName})
	}
	for _, kind := range append(owned.Inventory{APIs: apis}.Kinds(), owned.GuardKinds()...) {
		all = append(all, source{Empty: kind, LabelSelector: names.LabelManagedBy + "=" + names.ManagedBy, SmallObjects: true})
	}
	return all
}

// connector makes the clients of a View. It keeps the errors, so that they are checked once.
type connector struct {
	config     *rest.Config
	httpClient *http.Client
	scheme     *runtime.Scheme
	mapper     meta.RESTMapper
	err        error
}

func (c *connector) lenientClient(types *runtime.Scheme, version schema.GroupVersion) rest.Interface {
	api, err := lenient.NewClient(c.config, c.httpClient, types, version)
	c.err = errors.Join(c.err, err)
	return api
}

// connect completes s. The API server has checked built-in kinds against their Go types, and sends those as protobuf.
func (c *connector) connect(s source) source {
	kind, _ := apiutil.GVKForObject(s.Empty, c.scheme) // A kind that it lacks has no mapping either.
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if s.Trim == nil {
		s.Trim = trim
	}
	if err == nil {
		s.Resource = mapping.Resource.Resource
		s.Client = c.lenientClient(c.scheme, kind.GroupVersion())
	}
	if err == nil && clientgoscheme.Scheme.Recognizes(kind) {
		s.Client, err = apiutil.RESTClientForGVK(kind, false, false, c.config, serializer.NewCodecFactory(c.scheme), c.httpClient)
	}
	c.err = errors.Join(c.err, err)
	return s
}

func (v *View) addInformers(ctx context.Context) error {
	_, err := v.Cache.GetInformer(ctx, Namespace())
	for _, s := range v.sources {
		_, informerErr := v.Cache.GetInformer(ctx, s.Empty)
		err = errors.Join(err, informerErr)
	}
	indexed := append(owned.Inventory{APIs: v.APIs}.Kinds(), &corev1.Pod{})
	if v.APIs.RayJobs {
		indexed = append(indexed, &rayv1.RayJob{})
	}
	for _, kind := range indexed {
		err = errors.Join(err, v.Cache.IndexField(ctx, kind, byCluster, clusterOf))
	}
	v.watchRights()
	pods, podsErr := v.Cache.GetInformer(ctx, &corev1.Pod{})
	policies, policiesErr := v.Cache.GetInformer(ctx, &v1alpha1.RayGuardPolicy{})
	if err := errors.Join(err, podsErr, policiesErr, v.indexAddresses(ctx), v.indexTrust(ctx), v.watchNetworkPolicies(ctx)); err != nil {
		return err
	}
	v.podsCounted, podsErr = pods.AddEventHandler(&v.pods)
	_, policiesErr = policies.AddEventHandler(&v.departures)
	return errors.Join(podsErr, policiesErr)
}

func clusterOf(obj client.Object) []string {
	var cluster string
	switch obj := obj.(type) {
	case *corev1.Pod:
		cluster = obj.Labels[names.LabelRayCluster]
		if proxy := obj.Labels[names.LabelProxy]; proxy != "" { // Only an admin can give a Ray pod this label.
			return []string{cluster, podsOfProxy(proxy)}
		}
	case *rayv1.RayJob:
		cluster = rayspec.ClusterInUse(obj)
	default:
		if metav1.GetControllerOfNoCopy(obj) == nil {
			cluster = obj.GetLabels()[names.LabelClusterName]
		}
	}
	if cluster == "" {
		return nil
	}
	return []string{cluster}
}

// Start fills the view, and keeps it current until ctx ends.
func (v *View) Start(ctx context.Context) error {
	for _, informer := range v.ofOthers() {
		go informer.RunWithContext(ctx)
	}
	for _, informer := range v.lazy {
		go informer.runOnceWanted(ctx)
	}
	return v.Cache.Start(ctx)
}

// WaitForSync reports whether the view became complete before ctx ended.
func (v *View) WaitForSync(ctx context.Context) bool {
	synced := []toolscache.InformerSynced{v.podsCounted.HasSynced}
	for _, informer := range v.ofOthers() {
		synced = append(synced, informer.HasSynced)
	}
	return v.Cache.WaitForCacheSync(ctx) && toolscache.WaitForCacheSync(ctx.Done(), synced...)
}

// ofOthers returns the informers for objects that are not ours, of kinds that the main cache holds by our label.
func (v *View) ofOthers() []toolscache.SharedIndexInformer {
	return slices.Concat(v.Rights.Informers(), v.AdminPolicies, []toolscache.SharedIndexInformer{v.UnlabelledPolicies})
}
