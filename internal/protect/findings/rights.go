package findings

import (
	"fmt"
	"strings"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/jobrights"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// maxInherited keeps a message readable.
const maxInherited = 4

// inheritedRights names what every job on a stored cluster may do in Kubernetes.
func inheritedRights(s Subject) []v1alpha1.Finding {
	var rights []string
	for _, inherited := range jobrights.Find(s.Cluster, s.Bindings) {
		rights = append(rights, fmt.Sprintf("the %s %.63s (%.82s, to the ServiceAccount %.63s)",
			inherited.Role.Kind, inherited.Role.Name, inherited.Name, inherited.Account))
	}
	if more := len(rights) - maxInherited; more > 0 {
		rights = append(rights[:maxInherited], fmt.Sprint(more, " more"))
	}
	if jobrights.HasAutoscalersAccount(s.Cluster) {
		rights = append(rights, fmt.Sprintf("the autoscaler's rights to scale this cluster and to read the namespace's pods (the ServiceAccount %.63s)",
			rayspec.HeadAccount(s.Cluster.Ray)))
	}
	if rights == nil {
		return nil
	}
	return []v1alpha1.Finding{{Reason: v1alpha1.FindingInheritedRights, Message: "whoever runs code here also has " + strings.Join(rights, ", and ") +
		"; kubectl rayguard who-can lists those rights, and if jobs need none, give the pods a ServiceAccount without them"}}
}
