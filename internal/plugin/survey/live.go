package survey

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/rayobject"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// page bounds the memory that a listing takes.
const page = 250

// subjectsOf reads leniently, so that one tenant's unreadable value does not hide the others' clusters.
func subjectsOf(ctx context.Context, c client.Reader, kind, namespace string) (subjects []rayobject.Object, err error) {
	for next := ""; ; {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(rayv1.GroupVersion.WithKind(kind + "List"))
		if err := c.List(ctx, list, client.InNamespace(namespace), client.Limit(page), client.Continue(next)); meta.IsNoMatchError(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		for _, item := range list.Items {
			raw, encodeErr := json.Marshal(item.Object)
			subject, err := rayobject.Decode(kind, raw)
			if err := errors.Join(encodeErr, err); err != nil {
				return nil, fmt.Errorf("the %s %s/%s: %w", kind, item.GetNamespace(), item.GetName(), err)
			}
			subjects = append(subjects, subject)
		}
		if next = list.GetContinue(); next == "" {
			return subjects, nil
		}
	}
}

// Clusters reads the RayClusters of one namespace, or of all for "", with the objects in their namespaces.
func Clusters(ctx context.Context, c client.Reader, namespace string) (*Survey, error) {
	subjects, err := subjectsOf(ctx, c, rayspec.KindRayCluster, namespace)
	if err != nil {
		return nil, err
	}
	s := &Survey{Subjects: subjects}
	return s, s.readNamespaces(ctx, c, s.Subjects)
}

// AddDeleted returns a stand-in without a spec for each cluster that is gone and whose pods still run, and reads its namespace.
func (s *Survey) AddDeleted(ctx context.Context, c client.Reader, namespace string) (deleted []rayobject.Object, err error) {
	known := sets.New[names.Cluster]()
	for _, subject := range s.Subjects {
		known.Insert(names.Of(&subject.Meta))
	}
	err = eachPod(ctx, c, func(pod *corev1.Pod) {
		name := names.Cluster{Namespace: pod.Namespace, Name: pod.Labels[names.LabelRayCluster]}
		if rayspec.IsNode(pod) && !rayspec.IsFinished(pod) && !known.Has(name) {
			known.Insert(name)
			meta := metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, UID: rayspec.ClusterUID(pod)}
			deleted = append(deleted, rayobject.OfCluster(&rayv1.RayCluster{ObjectMeta: meta}))
		}
	}, client.InNamespace(namespace), client.HasLabels{names.LabelRayCluster})
	if err != nil {
		return nil, fmt.Errorf("the result would be incomplete: %w", err)
	}
	return deleted, s.readNamespaces(ctx, c, deleted)
}

// AddOwners gives each cluster the annotations of its RayJob or RayService, and adds the owners that have no cluster now and will get one.
func (s *Survey) AddOwners(ctx context.Context, c client.Reader, namespace string) error {
	byOwner := map[types.UID][]int{}
	for i, cluster := range s.Subjects {
		if owner := rayspec.Owner(&cluster.Meta); owner != nil {
			byOwner[owner.UID] = append(byOwner[owner.UID], i)
		}
	}
	for _, kind := range []string{rayspec.KindRayJob, rayspec.KindRayService, rayspec.KindRayCronJob} {
		owners, err := subjectsOf(ctx, c, kind, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return err
		}
		for _, owner := range owners {
			for _, i := range byOwner[owner.Meta.UID] {
				s.Subjects[i].Options = owner.Options
			}
			if len(byOwner[owner.Meta.UID]) == 0 && owner.Spec != nil && !owner.Ended {
				s.Subjects = append(s.Subjects, owner)
			}
		}
	}
	return s.readNamespaces(ctx, c, s.Subjects)
}

func (s *Survey) readNamespaces(ctx context.Context, c client.Reader, subjects []rayobject.Object) error {
	for _, subject := range subjects {
		if name := subject.Meta.Namespace; s.Namespaces[name] == nil {
			if err := s.namespace(name).read(ctx, c, name); err != nil {
				return fmt.Errorf("the result would be incomplete: %w", err)
			}
		}
	}
	return nil
}

func (n *Namespace) read(ctx context.Context, c client.Reader, name string) error {
	var (
		services   corev1.ServiceList
		policies   networkingv1.NetworkPolicyList
		ingresses  networkingv1.IngressList
		routes     routev1.RouteList
		httpRoutes gatewayv1.HTTPRouteList
		accesses   v1alpha1.RayAccessList
		pods       corev1.PodList
		namespace  corev1.Namespace
	)
	// Kubernetes' own roles, view and edit, cover none of these.
	optional := map[client.ObjectList]string{&routes: "Routes", &httpRoutes: "HTTPRoutes"}
	for _, list := range []client.ObjectList{&services, &policies, &ingresses, &routes, &httpRoutes, &accesses} {
		err := c.List(ctx, list, client.InNamespace(name))
		if kind := optional[list]; kind != "" && apierrors.IsForbidden(err) {
			n.Hidden = append(n.Hidden, kind)
		} else if err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	if c.Get(ctx, client.ObjectKey{Name: name}, &namespace) == nil {
		n.Meta = &namespace.ObjectMeta
	}
	err := c.List(ctx, &pods, client.InNamespace(name), client.HasLabels{names.LabelRayCluster})
	n.Surroundings = preview.Surroundings{Services: services.Items, Ingresses: ingresses.Items, Routes: routes.Items, HTTPRoutes: httpRoutes.Items}
	n.RayPods, n.NetworkPolicies, n.Accesses = pods.Items, policies.Items, accesses.Items
	return err
}

// AddCallers reads the pods of all namespaces. If the user may not, it reads those beside the clusters, and reports that.
func (s *Survey) AddCallers(ctx context.Context, c client.Reader) (everywhere bool, err error) {
	defer s.labelCallers()
	withClusters := slices.Sorted(maps.Keys(s.Namespaces))
	var namespaces corev1.NamespaceList
	if c.List(ctx, &namespaces) == nil {
		for i := range namespaces.Items {
			s.namespace(namespaces.Items[i].Name).Meta = &namespaces.Items[i].ObjectMeta
		}
	}
	if err := s.readCallers(ctx, c, ""); !apierrors.IsForbidden(err) {
		return true, err
	}
	for _, namespace := range withClusters {
		err = errors.Join(err, s.readCallers(ctx, c, namespace))
	}
	return false, err
}

func (s *Survey) readCallers(ctx context.Context, c client.Reader, namespace string) error {
	return eachPod(ctx, c, func(pod *corev1.Pod) {
		s.addCaller("Pod", pod, &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	}, client.InNamespace(namespace))
}

func eachPod(ctx context.Context, c client.Reader, visit func(*corev1.Pod), options ...client.ListOption) error {
	for next := ""; ; {
		var pods corev1.PodList
		if err := c.List(ctx, &pods, append(options, client.Limit(page), client.Continue(next))...); err != nil {
			return err
		}
		for i := range pods.Items {
			visit(&pods.Items[i])
		}
		if next = pods.Continue; next == "" {
			return nil
		}
	}
}
