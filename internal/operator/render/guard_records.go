package render

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// recordsGuard asks for a right in all namespaces, which no namespace's admin can give. OLM lets editors write every kind that we own.
func recordsGuard() guard {
	return guard{
		name: names.RecordsGuard,
		rules: []admissionv1.NamedRuleWithOperations{
			requests(v1alpha1.GroupVersion.Group, "raykeyusages rayruns", admissionv1.Create, admissionv1.Update, admissionv1.Delete),
		},
		refuse: `!(request.operation == 'DELETE' && ` + isController + ` &&
(request.resource.resource == 'raykeyusages' || has(namespaceObject.metadata.deletionTimestamp))) &&
!authorizer.group('rayguard.io').resource('rayruns').check('record').allowed()`,
		message: "only rayguard writes and deletes its records: they go after the RayGuardPolicy's history.keepFor",
	}
}

// creatorsGuard is what proves the creator of a Ray object. KubeRay, which writes the status, passes a parent's creator on.
func creatorsGuard() guard {
	const creator = "metadata.?annotations[?'" + names.AnnotationCreatedBy + "']"
	// A person with a wildcard Role may write the status too. KubeRay is a ServiceAccount, or may do so everywhere.
	const status = `authorizer.group('ray.io').resource(request.resource.resource).subresource('status')`
	const isKubeRay = `(` + status + `.check('update').allowed() ||
(request.userInfo.username.startsWith('system:serviceaccount:') && ` + status + `.namespace(request.namespace).check('update').allowed()))`
	return guard{
		name: names.CreatorsGuard,
		rules: []admissionv1.NamedRuleWithOperations{
			requests("ray.io", "rayclusters raycronjobs rayjobs rayservices", admissionv1.Create, admissionv1.Update),
		},
		forEveryone: []admissionv1.Validation{
			validation(isUpdate+` || object.`+creator+`.orValue(request.userInfo.username) == request.userInfo.username ||
(has(object.metadata.ownerReferences) && `+isKubeRay+`)`,
				names.AnnotationCreatedBy+" must be the user who creates the object: remove that annotation, and any ownerReferences"),
			validation(`!(`+isUpdate+`) || `+unchanged(creator)+` ||
(request.resource.resource == 'rayclusters' && has(object.metadata.ownerReferences) && `+isKubeRay+`)`,
				names.AnnotationCreatedBy+" cannot be changed: keep it as it is, or try again when rayguard's operator runs"),
		},
	}
}
