package admit

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rayguard/rayguard/internal/kube/lenient"
	"github.com/rayguard/rayguard/internal/protect/findings"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// maxPodContainers leaves room for what webhooks add to the largest template.
const maxPodContainers = 128

// limitRefusals finds what is too large for the operator to read.
func limitRefusals(request Request) (found findings.Problems) {
	o := request.Object
	if o.UnreadSpec != "" { // No rule can be checked, so a stored one may not change.
		return findings.Problems{{Err: o.Unreadable[0], ID: o.UnreadSpec}}
	}
	for _, excess := range o.Excesses {
		at := o.Path
		if excess.Group != rayspec.WholeSpec {
			at = o.Groups()[excess.Group].Path.Child("template")
		}
		found.Add(at, fmt.Sprintf("rayguard reads at most %d %s; use fewer, or split the cluster into several", excess.Limit, excess.Unit))
	}
	if len(o.Options.ServeConfig) > rayspec.MaxServeConfigBytes {
		found.Add(field.NewPath("spec", "serveConfigV2"),
			fmt.Sprintf("rayguard reads at most %d KiB of it; move long values into files of the application", rayspec.MaxServeConfigBytes>>10))
	}
	return found
}

// DecodePod refuses a pod that is past the limits. A mutating webhook gets pods that the API server has not yet validated.
func DecodePod(raw []byte) (*corev1.Pod, field.ErrorList, error) {
	detail := fmt.Sprintf("rayguard reads at most %d containers, %d items of lists and %d values in one pod; make it smaller",
		maxPodContainers, lenient.MaxListItems, lenient.MaxValues)
	refusal := field.ErrorList{field.Forbidden(field.NewPath("spec"), detail)}
	if lenient.IsTooLarge(raw) {
		return nil, refusal, nil
	}
	var pod corev1.Pod
	if err := json.Unmarshal(raw, &pod); err != nil {
		return nil, nil, fmt.Errorf("reading the pod: %w", err)
	}
	if len(pod.Spec.Containers)+len(pod.Spec.InitContainers) > maxPodContainers {
		return nil, refusal, nil
	}
	return &pod, nil, nil
}
