package platform

import (
	"cmp"
	"context"
	"errors"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/secrets/pki"
)

// ConfigName is the name of each of OpenShift's configuration objects.
const ConfigName = "cluster"

// Facts are the APIs, and what OpenShift's configuration says.
type Facts struct {
	APIs
	IngressDomain string
	// OAuth is whether OpenShift's own OAuth server runs.
	OAuth bool
	// SignOutURL is where the console sends a user who signs out, to end a single sign-on.
	SignOutURL string
	TLS        pki.TLSProfile
	HTTPProxy  HTTPProxy

	// Installation refers to an object that goes when rayguard is uninstalled. Only the operator fills it in.
	Installation *metav1.OwnerReference
	// RoutesUnguarded is set once a test has shown that admission policies do not apply to Routes. Only the operator fills it in.
	RoutesUnguarded bool
	// These concern the router of one policy, and Read leaves them to its caller. IngressClasses is nil where they are not known.
	IngressClasses *IngressClasses
	GatewayClass   GatewayClass
}

// HTTPProxy is OpenShift's way out of the cluster.
type HTTPProxy struct {
	Env []corev1.EnvVar
	// TrustedCAName names a ConfigMap in ConfigNamespace. TrustedCA is its bundle, which Read leaves to its caller.
	TrustedCAName, TrustedCA string
}

// Where OpenShift keeps an admin's CAs.
const (
	ConfigNamespace = "openshift-config"
	TrustedCAKey    = "ca-bundle.crt"
)

// Read gathers the facts. A missing configuration object means OpenShift's defaults.
func Read(ctx context.Context, reader client.Reader, apis APIs) (Facts, error) {
	facts := Facts{APIs: apis}
	var failures error
	for _, kind := range apis.ConfigKinds() {
		err := reader.Get(ctx, client.ObjectKey{Name: ConfigName}, kind)
		failures = errors.Join(failures, client.IgnoreNotFound(err))
		switch config := kind.(type) {
		case *configv1.Ingress:
			facts.IngressDomain = cmp.Or(config.Spec.AppsDomain, config.Spec.Domain)
		case *configv1.APIServer:
			facts.TLS = profileOf(config.Spec.TLSSecurityProfile)
		case *configv1.Authentication:
			facts.OAuth = config.Spec.Type == "" || config.Spec.Type == configv1.AuthenticationTypeIntegratedOAuth
		case *configv1.Console:
			facts.SignOutURL = config.Spec.Authentication.LogoutRedirect
		case *configv1.Proxy:
			facts.HTTPProxy = httpProxyOf(config)
		}
	}
	return facts, failures
}

// httpProxyOf reads the addresses from the status, because only that has those that OpenShift itself exempts.
func httpProxyOf(config *configv1.Proxy) HTTPProxy {
	env := []corev1.EnvVar{
		{Name: "HTTPS_PROXY", Value: config.Status.HTTPSProxy},
		{Name: "HTTP_PROXY", Value: config.Status.HTTPProxy},
		{Name: "NO_PROXY", Value: config.Status.NoProxy},
	}
	return HTTPProxy{
		Env:           slices.DeleteFunc(env, func(v corev1.EnvVar) bool { return v.Value == "" }),
		TrustedCAName: config.Spec.TrustedCA.Name,
	}
}

func profileOf(chosen *configv1.TLSSecurityProfile) pki.TLSProfile {
	spec := configv1.TLSProfiles[configv1.TLSProfileIntermediateType]
	switch {
	case chosen == nil:
	case chosen.Type == configv1.TLSProfileCustomType && chosen.Custom != nil:
		spec = &chosen.Custom.TLSProfileSpec
	case configv1.TLSProfiles[chosen.Type] != nil:
		spec = configv1.TLSProfiles[chosen.Type]
	}
	profile := pki.TLSProfile{MinVersion: string(spec.MinTLSVersion), Ciphers: spec.Ciphers}
	for _, group := range spec.Groups {
		profile.Groups = append(profile.Groups, string(group))
	}
	return profile
}
