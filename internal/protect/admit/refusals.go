package admit

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/ray/rayobject"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// KubeRay's limits, which leave room for the names that it derives.
const (
	maxClusterName = 53
	maxParentName  = 47
	maxCronJobName = 36
)

// specRefusals finds what KubeRay would accept and then never run.
func specRefusals(o rayobject.Object) findings.Problems {
	found := append(nameRefusals(o), strayNameRefusals(o)...)
	for _, unreadable := range o.Unreadable { // KubeRay could not read it either, and would stop for every tenant.
		found = append(found, findings.Problem{Err: unreadable, ID: unreadable.ErrorBody()})
	}
	if o.Spec == nil {
		return found
	}
	seen := map[string]bool{}
	return append(found, findings.PerGroup(o, func(g rayobject.Group) findings.Problems { return groupRefusals(g, seen) })...)
}

func nameRefusals(o rayobject.Object) findings.Problems {
	// The API server has filled in a generated name by now.
	name := o.Meta.Name
	at := field.NewPath("metadata", "name")
	limit := maxClusterName
	switch o.Kind {
	case rayspec.KindRayJob, rayspec.KindRayService:
		limit = maxParentName
	case rayspec.KindRayCronJob:
		limit = maxCronJobName
	}
	prefix := o.Meta.GenerateName
	if prefix != "" && strings.HasPrefix(name, prefix[:min(len(prefix), maxParentName)]) {
		const randomSuffix = 5
		at = field.NewPath("metadata", "generateName")
		limit -= randomSuffix
		name = prefix
	}
	if name == "" {
		return findings.Problems{{Err: field.Required(at, "give the object a name or a generateName"), ID: "no name"}}
	}
	var found findings.Problems
	if len(name) > limit {
		found = append(found, findings.Invalid(at, name, fmt.Sprintf("KubeRay takes at most %d characters here; shorten it", limit)))
	}
	if start := name[:min(len(name), limit)]; len(validation.IsDNS1035Label(start+"x")) > 0 {
		found = append(found, findings.Invalid(at, name, "KubeRay makes Service names from it; start with a letter, and use only a-z, 0-9 and '-'"))
	}
	return found
}

func groupRefusals(g rayobject.Group, seen map[string]bool) findings.Problems {
	var found findings.Problems
	if len(g.Pod.Containers) == 0 {
		found = append(found, findings.Problem{
			Err: field.Required(g.PodPath().Child("containers"), "add the container that runs Ray"),
			ID:  "no container",
		})
	}
	found.AddIf(g.PodLabels()[names.LabelConnect] == "true", g.Path.Child("template", "metadata", "labels").Key(names.LabelConnect),
		"a Ray pod needs the sidecar's ports and variables for its own cluster; remove the label, and name this cluster in "+
			rayspec.AnnotationTrustClusters+" on the one that it calls, or use a key across namespaces")
	if g.Worker == nil {
		return found
	}
	name := g.Worker.GroupName
	at := g.Path.Child("groupName")
	if seen[name] {
		found = append(found, findings.Invalid(at, name, "worker group names must be unique; rename one of the groups"))
	}
	seen[name] = true
	// KubeRay puts the name into a label as it is, and into pods' names in lower case.
	if len(validation.IsValidLabelValue(name)) > 0 || len(validation.IsDNS1123Subdomain("a-"+strings.ToLower(name)+"-a")) > 0 {
		found = append(found, findings.Invalid(at, name,
			"KubeRay makes labels and pod names from it; use at most 63 letters, digits, '-' and '.', with a letter or digit at each end"))
	}
	least := g.Worker.MinReplicas
	most := g.Worker.MaxReplicas
	if least != nil && most != nil && *least > *most {
		found = append(found, findings.Problem{
			Err: field.Invalid(g.Path.Child("minReplicas"), *least,
				fmt.Sprintf("it is above maxReplicas (%d); lower it, or raise maxReplicas", *most)),
			ID: "min above max",
		})
	}
	return found
}
