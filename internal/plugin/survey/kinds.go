package survey

import (
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// withPods are Kubernetes' own kinds that can call something, with the ConfigMaps that they read.
var withPods = sets.New("Pod", "ConfigMap", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob")

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || (strings.HasSuffix(group, ".k8s.io") && group != gatewayv1.GroupName)
}

func isUnderstood(o manifest.Object) bool {
	return clientgoscheme.Scheme.Recognizes(o.GroupVersionKind()) || o.Group() == gatewayv1.GroupName
}

// isIrrelevant is true for Secrets too, which are never read.
func isIrrelevant(o manifest.Object) bool {
	isPlumbing := isBuiltIn(o.Group()) && isUnderstood(o) && !withPods.Has(o.Kind)
	return isPlumbing || slices.Contains([]string{"CustomResourceDefinition", "RayAccessKey", "RayAccessRevocation", "RayGuardSession", "RayGuardSite"}, o.Kind)
}

// isMisspelt is for an object of no known kind. It reports whether that looks like one of KubeRay's or rayguard's.
func isMisspelt(o manifest.Object) bool {
	kind := strings.ToLower(o.Kind)
	hasOurGroup := o.Group() == v1alpha1.GroupVersion.Group || o.Group() == rayv1.GroupVersion.Group
	hasOurName := strings.HasPrefix(kind, "rayguard") || names.ResourceOf(kind) != "" || kind == "raycronjob"
	return hasOurGroup || hasOurName
}
