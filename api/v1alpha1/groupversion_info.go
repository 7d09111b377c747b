// Package v1alpha1 holds the rayguard.io API: the policy that admins write, the report
// that the operator writes for each cluster, users' keys, browsers' sessions and the proxy's sites.
// +kubebuilder:object:generate=true
// +groupName=rayguard.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "rayguard.io", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion,
		&RayGuardPolicy{}, &RayGuardPolicyList{},
		&RayAccess{}, &RayAccessList{},
		&RayAccessKey{}, &RayAccessKeyList{},
		&RayAccessRevocation{}, &RayAccessRevocationList{},
		&RayRun{}, &RayRunList{},
		&RayKeyUsage{}, &RayKeyUsageList{},
		&RayGuardSite{}, &RayGuardSiteList{},
		&RayGuardSession{}, &RayGuardSessionList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
