package rayspec

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// TrustedBy reads only the clusters that these annotations trust.
func TrustedBy(annotations map[string]string) []names.Target {
	var asked OwnerOptions
	asked.readEach(Options{Annotations: annotations}, AnnotationTrustClusters, asked.trust)
	return asked.Trusted
}

func (o *OwnerOptions) trust(entry string) (remedy string) {
	kind, name, hasKind := strings.Cut(entry, "/")
	target := names.Target{Resource: names.ResourceOf(kind), Name: name}
	if !hasKind {
		target = names.Target{Resource: names.RayClusters, Name: entry}
	}
	if target.Resource == "" || len(validation.IsDNS1123Label(target.Name)) > 0 {
		return `name clusters of this namespace, such as "trainer, rayjob/eval"; a cluster in another namespace needs a key`
	}
	if !slices.Contains(o.Trusted, target) {
		o.Trusted = append(o.Trusted, target)
	}
	return ""
}
