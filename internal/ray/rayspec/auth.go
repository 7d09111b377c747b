package rayspec

import (
	"cmp"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Ray's variables for its token mode.
const (
	EnvAuthMode         = "RAY_AUTH_MODE"
	EnvAuthToken        = "RAY_AUTH_TOKEN"            //nolint:gosec // A name.
	envKubernetesTokens = "RAY_ENABLE_K8S_TOKEN_AUTH" //nolint:gosec // A name.
)

// Versions of Ray.
const (
	FirstWithTokenMode       = "2.52.0"
	firstWithTokensByDefault = "2.61"
)

// AuthTokenKey is the key of Ray's own token in the Secret that Auth names.
const AuthTokenKey = "auth_token"

// Auth is what Ray itself demands of callers.
type Auth struct {
	TokenMode bool
	// KubernetesTokens is whether it wants callers' Kubernetes tokens.
	KubernetesTokens bool
	// TokenSecret names the Secret with its token, or is empty.
	TokenSecret string
}

// AuthOf returns what a head would demand if it started now.
func AuthOf(cluster *rayv1.RayCluster) Auth {
	options := ptr.Deref(cluster.Spec.AuthOptions, rayv1.AuthOptions{})
	byKubeRay := options.Mode == rayv1.AuthModeToken
	auth := Auth{
		TokenMode:        byKubeRay || envValue(Head(&cluster.Spec).Ray(), EnvAuthMode) == "token",
		KubernetesTokens: ptr.Deref(options.EnableK8sTokenAuth, false),
	}
	if byKubeRay && !auth.KubernetesTokens {
		auth.TokenSecret = cmp.Or(ptr.Deref(options.SecretName, ""), KubeRaysName(cluster.Name))
	}
	return auth
}

// KubeRaysName is that of a cluster's Secret and ServiceAccount. KubeRay keeps the last 50 characters, and makes the first a letter.
func KubeRaysName(cluster string) string {
	name := cluster[max(0, len(cluster)-50):]
	if name != "" && name[0] < 'a' {
		name = "r" + name[1:]
	}
	return name
}

// authOfPod needs a pod that KubeRay has started.
func authOfPod(pod *corev1.Pod) Auth {
	ray := startedByKubeRay(pod)
	auth := Auth{
		TokenMode:        envValue(ray, EnvAuthMode) == "token",
		KubernetesTokens: envValue(ray, envKubernetesTokens) == "true",
	}
	if auth.TokenMode && !auth.KubernetesTokens {
		auth.TokenSecret = tokenSecretOf(lastEnv(ray, EnvAuthToken))
	}
	return auth
}

// tokenSecretOf is empty for a token that is not where KubeRay would keep it.
func tokenSecretOf(variable corev1.EnvVar) string {
	if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil && from.SecretKeyRef.Key == AuthTokenKey {
		return from.SecretKeyRef.Name
	}
	return ""
}

// TokenVariables returns those with which KubeRay gives its token to a Ray container, or none.
func TokenVariables(ray *corev1.Container) []corev1.EnvVar {
	token := lastEnv(ray, EnvAuthToken)
	if envValue(ray, EnvAuthMode) != "token" || tokenSecretOf(token) == "" {
		return nil
	}
	return []corev1.EnvVar{lastEnv(ray, EnvAuthMode), token}
}

// MakesUpAToken reports whether the running head has turned token mode on by itself, with a token that no one else has.
// KubeRay prevents that from 1.8, by setting the variable.
func (c Cluster) MakesUpAToken() bool {
	head := c.Pods.Head()
	if head == nil || startedByKubeRay(head) == nil || envValue(startedByKubeRay(head), EnvAuthMode) != "" {
		return false
	}
	return IsAtLeast(Version(&c.Ray.Spec), firstWithTokensByDefault)
}
