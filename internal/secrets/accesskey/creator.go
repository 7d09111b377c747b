package accesskey

import (
	"strings"
	"time"

	authnv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/types"
)

// GroupsLifetime is how long a person's groups count for her key. Nothing can tell later whether she is still in them.
const GroupsLifetime = 12 * time.Hour

// Names of a user's extra values.
const (
	extraPodName = "authentication.kubernetes.io/pod-name"
	extraPodUID  = "authentication.kubernetes.io/pod-uid"
	// ExtraScopes narrows what an OpenShift token may do.
	ExtraScopes = "scopes.authorization.openshift.io"
)

// AccountPrefix starts the user name of each ServiceAccount.
const AccountPrefix = "system:serviceaccount:"

// AccountOf returns the ServiceAccount that a user is. It is false for a person.
func AccountOf(user authnv1.UserInfo) (types.NamespacedName, bool) {
	rest, isAccount := strings.CutPrefix(user.Username, AccountPrefix)
	namespace, name, _ := strings.Cut(rest, ":")
	return types.NamespacedName{Namespace: namespace, Name: name}, isAccount
}

// PodOf returns the pod that a ServiceAccount's token was bound to. The name is empty if there is none.
func PodOf(user authnv1.UserInfo) (name string, uid types.UID) {
	return strings.Join(user.Extra[extraPodName], ""), types.UID(strings.Join(user.Extra[extraPodUID], ""))
}

// Lasting returns what still counts of a key's creator after GroupsLifetime.
func Lasting(user authnv1.UserInfo) authnv1.UserInfo {
	if _, isAccount := AccountOf(user); isAccount { // Its groups follow from its name.
		return user
	}
	lasting := authnv1.UserInfo{Username: user.Username, UID: user.UID}
	if scopes, isScoped := user.Extra[ExtraScopes]; isScoped {
		lasting.Extra = map[string]authnv1.ExtraValue{ExtraScopes: scopes}
	}
	return lasting
}

// ServiceUser is the name under which a service key's holder appears. No one can sign in under it.
func ServiceUser(namespace, key string) string { return "system:rayguard:key:" + namespace + ":" + key }
