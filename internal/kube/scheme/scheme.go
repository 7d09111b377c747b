// Package scheme lists the API types that the operator and the plugin use.
package scheme

import (
	"errors"

	configv1 "github.com/openshift/api/config/v1"
	routev1 "github.com/openshift/api/route/v1"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// New returns a scheme with every kind that rayguard reads or writes.
func New() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(
		clientgoscheme.AddToScheme(scheme),
		v1alpha1.AddToScheme(scheme),
		rayv1.AddToScheme(scheme),
		routev1.Install(scheme),
		configv1.Install(scheme),
		gatewayv1.Install(scheme),
	))
	return scheme
}
