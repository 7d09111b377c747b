// Package whocan works out from RBAC and the stored keys who can reach a Ray cluster.
package whocan

import (
	"context"
	"path"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	authzv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	rbacvalidation "k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Way is one kind of right that leads to a cluster.
type Way string

// The ways through the proxy.
const (
	Read Way = "read"
	Run  Way = "run"
	App  Way = "app"
)

// The ways round it. Each runs code on the cluster or removes one of its barriers, and none is in the proxy's audit log.
const (
	CreatePods   Way = "create-pods"
	Exec         Way = "exec"
	PortForward  Way = "port-forward"
	ReadSecrets  Way = "read-secrets"
	EditObject   Way = "edit-object"
	WriteSecrets Way = "write-secrets"
	OpenNetwork  Way = "open-network"
	APIProxy     Way = "api-proxy"
)

var (
	directWays   = []Way{Read, Run, App}
	indirectWays = []Way{CreatePods, Exec, PortForward, ReadSecrets, EditObject, WriteSecrets, OpenNetwork, APIProxy}

	accessFor = map[Way]v1alpha1.KeyAccess{Read: v1alpha1.KeyRead, Run: v1alpha1.KeyRun, App: v1alpha1.KeyApp}
)

// ObjectsOf lists, as RESOURCE/NAME, the objects on which a right opens a cluster. parent may be empty.
func ObjectsOf(access *v1alpha1.RayAccess, parent string) []string {
	objects := sets.New(names.RayClusters+"/"+access.Name, access.Status.ActiveFor, parent)
	objects.Delete("")
	return sets.List(objects)
}

// CallerMay asks the API server whether the caller has an access to any one of objects.
func CallerMay(ctx context.Context, api client.Client, namespace string, objects []string, access v1alpha1.KeyAccess) (bool, error) {
	for _, object := range objects {
		if allowed, err := MayDo(ctx, api, auth.OnRay(namespace, object, accesskey.RightFor(access))); allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

// questions lists rights of which any one gives this way.
func (w Way) questions(namespace string, objects []string) (questions []auth.Action) {
	add := func(group, verbs, resources string) {
		for verb := range strings.FieldsSeq(verbs) {
			for written := range strings.FieldsSeq(resources) {
				resource, subresource, _ := strings.Cut(written, "/")
				questions = append(questions, auth.Action{Verb: verb, Group: group, Resource: resource, Subresource: subresource, Namespace: namespace})
			}
		}
	}
	addForObjects := func(right accesskey.Right) {
		for _, object := range objects {
			questions = append(questions, auth.OnRay(namespace, object, right))
		}
	}
	const write = "create update patch"
	switch w {
	case CreatePods: // Also through a controller, new or changed.
		add("", "create", "pods")
		add("", write, "replicationcontrollers")
		add("apps", write, "deployments replicasets statefulsets daemonsets")
		add("apps.openshift.io", write, "deploymentconfigs")
		add("batch", write, "jobs cronjobs")
		add(rayv1.GroupVersion.Group, write, "rayclusters rayjobs rayservices raycronjobs")
	case Exec: // A WebSocket needs only get, before Kubernetes 1.35.
		add("", "create get", "pods/exec pods/attach")
		add("", "patch update", "pods pods/ephemeralcontainers")
	case PortForward:
		add("", "create get", "pods/portforward")
	case ReadSecrets:
		add("", "get list watch", "secrets")
	case WriteSecrets:
		add("", write, "secrets")
	case OpenNetwork:
		add("networking.k8s.io", write, "networkpolicies")
	case APIProxy:
		add("", "get create", "pods/proxy services/proxy")
	case EditObject:
		addForObjects(accesskey.Right{Verb: "patch"})
		addForObjects(accesskey.Right{Verb: "update"})
	default:
		addForObjects(accesskey.RightFor(accessFor[w]))
	}
	return questions
}

// covers reports whether rules give a right. A right without a name counts also where it is limited to some names,
// since the names of pods and Secrets change.
func covers(rules []rbacv1.PolicyRule, question auth.Action) bool {
	wanted := rbacv1.PolicyRule{
		Verbs:     []string{question.Verb},
		APIGroups: []string{question.Group},
		Resources: []string{path.Join(question.Resource, question.Subresource)},
	}
	return slices.ContainsFunc(rules, func(rule rbacv1.PolicyRule) bool {
		if question.Name != "" {
			wanted.ResourceNames = []string{question.Name}
		} else {
			rule.ResourceNames = nil
		}
		covered, _ := rbacvalidation.Covers([]rbacv1.PolicyRule{rule}, []rbacv1.PolicyRule{wanted})
		return covered
	})
}

// MayDo asks the API server about one action of the caller's.
func MayDo(ctx context.Context, api client.Client, action auth.Action) (bool, error) {
	review := authzv1.SelfSubjectAccessReview{Spec: authzv1.SelfSubjectAccessReviewSpec{ResourceAttributes: action.Attributes()}}
	err := api.Create(ctx, &review)
	return review.Status.Allowed, err
}
