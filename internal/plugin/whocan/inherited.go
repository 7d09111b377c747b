package whocan

import (
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rayguard/rayguard/internal/protect/jobrights"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Inherited is what a job may do in Kubernetes, through one binding to a ServiceAccount of its pods.
type Inherited struct {
	ServiceAccount string `json:"serviceAccount"`
	Through        string `json:"through"`
	// Role starts with the kind and a slash.
	Role string `json:"role"`
	// Rules is empty if the role may not be read.
	Rules []rbacv1.PolicyRule `json:"rules"`
}

// autoscalersRules are what the guard leaves of KubeRay's Role, apart from resizing.
func autoscalersRules(cluster string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "list", "watch"}},
		{APIGroups: []string{rayv1.GroupVersion.Group}, Resources: []string{names.RayClusters}, ResourceNames: []string{cluster}, Verbs: []string{"get", "scale", "delete"}},
	}
}

func (s *search) addInherited(bindings []jobrights.Binding, roles map[rbacv1.RoleRef][]rbacv1.PolicyRule) {
	if s.cluster == nil {
		s.report.Unseen = append(s.report.Unseen, "What its jobs may do in Kubernetes: you may not read the RayCluster.")
		return
	}
	for _, found := range jobrights.Find(*s.cluster, bindings) {
		s.report.Inherited = append(s.report.Inherited, Inherited{
			ServiceAccount: found.Account,
			Through:        found.Name,
			Role:           found.Role.Kind + "/" + found.Role.Name,
			Rules:          append([]rbacv1.PolicyRule{}, roles[found.Role]...),
		})
	}
	if ray := s.cluster.Ray; jobrights.HasAutoscalersAccount(*s.cluster) {
		s.report.Inherited = append(s.report.Inherited, Inherited{
			ServiceAccount: rayspec.HeadAccount(ray),
			Through:        "RoleBinding/" + rayspec.KubeRaysName(ray.Name),
			Role:           "Role/" + rayspec.KubeRaysName(ray.Name),
			Rules:          autoscalersRules(ray.Name),
		})
	}
}
