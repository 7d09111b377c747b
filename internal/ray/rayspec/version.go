package rayspec

import (
	"cmp"
	"regexp"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/util/version"
)

// imageVersion takes the tag of an image that is named like one of Ray's own, and any tag that says "ray" before a version.
var imageVersion = regexp.MustCompile(`(?:^|/)ray(?:-ml|-llm)?:(\d{1,3}\.\d{1,3}\.\d{1,3})|:(?:[\w.-]*[._-])?ray[_-]?v?(2\.\d{1,3}\.\d{1,3})`)

// ImageVersion is Ray's by the tag of an image, or is empty.
func ImageVersion(image string) string {
	match := imageVersion.FindStringSubmatch(image)
	if match == nil {
		return ""
	}
	return cmp.Or(match[1], match[2])
}

// Version is Ray's, by the tag of the head's image or else by the spec. It is empty if neither says.
func Version(spec *rayv1.RayClusterSpec) string {
	return cmp.Or(ImageVersion(Head(spec).Ray().Image), spec.RayVersion)
}

// IsAtLeast is false for text that is no version.
func IsAtLeast(text, minimum string) bool {
	parsed, err := version.ParseGeneric(text)
	return err == nil && parsed.AtLeast(version.MustParseGeneric(minimum))
}
