package auth

import (
	"crypto/sha256"
	"encoding/json"
	"net/http"
	"strings"

	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"

	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/heapsize"
)

// User is an authenticated caller. Make one with NewUser, and do not change it.
type User struct {
	authnv1.UserInfo
	digest [sha256.Size]byte
	size   int
}

// NewUser wraps an identity for Allowed.
func NewUser(info authnv1.UserInfo) *User {
	encoded, _ := json.Marshal(info) //nolint:errchkjson // Strings only.
	return &User{UserInfo: info, digest: sha256.Sum256(encoded), size: heapsize.Of(&info)}
}

// Digest is equal for users whose name, groups and other fields are equal.
func (u *User) Digest() [sha256.Size]byte { return u.digest }

// Size is the memory that it takes, which is mostly that of its groups.
func (u *User) Size() int { return u.size }

// Action is a verb on a subresource of a named object, or on Path.
type Action struct {
	Verb, Group, Resource, Subresource, Namespace, Name, Path string
}

// OnRay is the use of a right on a Ray object, which is written as RESOURCE/NAME. An empty name or namespace stands for all.
func OnRay(namespace, object string, right accesskey.Right) Action {
	resource, name, _ := strings.Cut(object, "/")
	return Action{Verb: right.Verb, Group: "ray.io", Resource: resource, Subresource: right.Subresource, Namespace: namespace, Name: name}
}

// detached copies the texts that may be part of a large request.
func (a Action) detached() Action {
	a.Resource = strings.Clone(a.Resource)
	a.Namespace = strings.Clone(a.Namespace)
	a.Name = strings.Clone(a.Name)
	return a
}

// Attributes returns an action on an object as the API server takes it.
func (a Action) Attributes() *authzv1.ResourceAttributes {
	return &authzv1.ResourceAttributes{
		Verb:        a.Verb,
		Group:       a.Group,
		Resource:    a.Resource,
		Subresource: a.Subresource,
		Namespace:   a.Namespace,
		Name:        a.Name,
	}
}

// AccessReview builds the question whether user may take action.
func AccessReview(user authnv1.UserInfo, action Action) *authzv1.SubjectAccessReview {
	spec := authzv1.SubjectAccessReviewSpec{User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authzv1.ExtraValue{}}
	for name, values := range user.Extra {
		spec.Extra[name] = authzv1.ExtraValue(values)
	}
	if action.Path != "" {
		spec.NonResourceAttributes = &authzv1.NonResourceAttributes{Verb: action.Verb, Path: action.Path}
	} else {
		spec.ResourceAttributes = action.Attributes()
	}
	return &authzv1.SubjectAccessReview{Spec: spec}
}

// BearerToken returns the token in a request's Authorization header, or is empty.
func BearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
