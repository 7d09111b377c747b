package admission

import (
	"cmp"
	"context"
	"encoding/json"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rayguard/rayguard/internal/operator/cache"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func metadataOf(raw []byte) (*metav1.PartialObjectMetadata, error) {
	var object metav1.PartialObjectMetadata
	return &object, json.Unmarshal(raw, &object)
}

// stampCreator fills in who created a Ray object. The proof comes from the guard of creators.
func stampCreator(ctx context.Context, v *cache.View, request admission.Request) (admission.Response, error) {
	coverage, err := v.PolicyFor(ctx, request.Namespace)
	object, decodeErr := metadataOf(request.Object.Raw)
	if err := cmp.Or(err, decodeErr); err != nil {
		return admission.Response{}, err
	}
	creator := ""
	if coverage.Settings != nil {
		creator = cmp.Or(parentsCreator(ctx, v, request.Namespace, object), request.UserInfo.Username)
	}
	return admission.Patched("", creatorPatch(object.Annotations, creator)...), nil
}

// parentsCreator is empty for an object that no stamped Ray object owns.
func parentsCreator(ctx context.Context, v *cache.View, namespace string, object *metav1.PartialObjectMetadata) string {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.APIVersion != rayv1.GroupVersion.String() {
		return ""
	}
	if object.Kind == "RayCluster" { // KubeRay copies the annotations of a RayJob or RayService, which the cache may not have yet.
		return object.GetAnnotations()[names.AnnotationCreatedBy]
	}
	if owner.Kind != "RayCronJob" {
		return ""
	}
	parent := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind}}
	if v.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: owner.Name}, parent) != nil || parent.UID != owner.UID {
		return ""
	}
	return parent.Annotations[names.AnnotationCreatedBy]
}

// keepCreator puts back what an update leaves out or changes.
func keepCreator(_ context.Context, request admission.Request) (admission.Response, error) {
	next, nextErr := metadataOf(request.Object.Raw)
	stored, storedErr := metadataOf(request.OldObject.Raw)
	return admission.Patched("", creatorPatch(next.Annotations, stored.Annotations[names.AnnotationCreatedBy])...), cmp.Or(nextErr, storedErr)
}

// creatorPatch removes the annotation if creator is empty.
func creatorPatch(annotations map[string]string, creator string) (ops patch) {
	if creator != "" {
		ops.setKey("/metadata/annotations", annotations, names.AnnotationCreatedBy, creator)
	} else if _, claimed := annotations[names.AnnotationCreatedBy]; claimed {
		ops = patch{jsonpatch.NewOperation("remove", "/metadata/annotations/"+escape(names.AnnotationCreatedBy), nil)}
	}
	return ops
}
