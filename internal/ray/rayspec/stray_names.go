package rayspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/rayguard/rayguard/internal/shared/names"
)

// OwnerAnnotations are those that an owner may put on a RayCluster, RayJob or RayService.
var OwnerAnnotations = []string{
	AnnotationOpenPorts, AnnotationPublish, AnnotationCORSOrigins, AnnotationTrustClusters, AnnotationTLSContainers, AnnotationTLSHosts,
}

// ownAnnotations are those that rayguard itself puts on a Ray object, if only in memory.
var ownAnnotations = []string{
	names.AnnotationCreatedBy, names.AnnotationResume, names.AnnotationDropped, names.AnnotationPastLimits, names.AnnotationOversized,
}

// maxStrayNames bounds what a tenant can make us compare and keep.
const maxStrayNames = 8

// StrayNames returns the first few keys under rayguard.io that are not among known, sorted.
func StrayNames(entries map[string]string, known ...string) (stray []string) {
	for key := range entries {
		isOurs := strings.EqualFold(key[:min(len(key), len(names.Prefix))], names.Prefix)
		if isOurs && !slices.Contains(known, key) {
			stray = append(stray, clip(key))
		}
	}
	slices.Sort(stray)
	return firstOf(stray, maxStrayNames)
}

// StrayAnnotations is StrayNames for the annotations of a RayCluster, RayJob or RayService.
func StrayAnnotations(annotations map[string]string) []string {
	return StrayNames(annotations, slices.Concat(OwnerAnnotations, ownAnnotations)...)
}

// StrayNameRemedy names the label or annotation that was probably meant, and says where that belongs.
func StrayNameRemedy(key string) string {
	key = strings.ToLower(key)
	distance := func(name string) int { return levenshtein.ComputeDistance(key, name) }
	candidates := append([]string{names.LabelConnect, names.AnnotationTarget}, OwnerAnnotations...)
	meant := slices.MinFunc(candidates, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	isNear := distance(meant) <= len(strings.TrimPrefix(meant, names.Prefix))/2
	switch {
	case !isNear:
		return "rayguard knows no such name; remove it, or use one of the annotations " + strings.Join(OwnerAnnotations, ", ")
	case meant == names.LabelConnect || meant == names.AnnotationTarget:
		return fmt.Sprintf("rayguard would ignore it here; a pod that calls Ray takes the label %s and the annotation %s",
			names.LabelConnect, names.AnnotationTarget)
	default:
		return fmt.Sprintf("rayguard would ignore it here; write %s, as an annotation of the RayCluster, RayJob or RayService itself", meant)
	}
}
