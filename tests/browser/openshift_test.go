//go:build browser

package browser

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	routev1 "github.com/openshift/api/route/v1"
	"golang.org/x/oauth2"
	authnv1 "k8s.io/api/authentication/v1"
	authzv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const scopesKey = "scopes.authorization.openshift.io"

// oauthServer stands in for OpenShift's, with its rules for a ServiceAccount as client.
type oauthServer struct {
	s             *testenv.Env
	url           string
	codes, tokens sync.Map
}

// startOAuth also returns an API server front that knows its tokens, as OpenShift's API server does.
func startOAuth(s *testenv.Env) (*oauthServer, *harness.APIProxy) {
	o := &oauthServer{s: s}
	server, certificate, err := platform.ServeTLS(o)
	s.Must(err)
	o.url = server.URL
	const managed = "openshift-config-managed"
	s.Must(harness.Apply[client.Object](s.Ctx(), s.Client, managed,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: managed}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "oauth-serving-cert"}, Data: map[string]string{"ca-bundle.crt": string(certificate.CA.CertPEM)}},
		&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "reader"}, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"get"}}}},
		harness.Binding(managed, "reader", rbacv1.Subject{Kind: "Group", Name: "system:authenticated"})))
	front, err := platform.NewAPIProxy()
	s.Must(err)
	front.Intercept(o.asAPIServer)
	return o, front
}

func (o *oauthServer) asAPIServer(w http.ResponseWriter, r *http.Request, next http.Handler) {
	if r.URL.Path == "/.well-known/oauth-authorization-server" {
		reply(w, map[string]string{"authorization_endpoint": o.url + "/authorize", "token_endpoint": o.url + "/token"})
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	decoded, _, _ := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	switch review := decoded.(type) {
	case *authnv1.TokenReview:
		if grant, ok := o.tokens.Load(review.Spec.Token); ok {
			form := grant.(url.Values)
			review.Status = authnv1.TokenReviewStatus{Authenticated: true, User: authnv1.UserInfo{
				Username: form.Get("user"), Extra: map[string]authnv1.ExtraValue{scopesKey: strings.Fields(form.Get("scope"))},
			}}
			reply(w, review)
			return
		}
	case *authzv1.LocalSubjectAccessReview:
		if len(review.Spec.Extra[scopesKey]) > 0 {
			reply(w, review) // Not allowed.
			return
		}
	case *authzv1.SubjectAccessReview:
		if len(review.Spec.Extra[scopesKey]) > 0 {
			reply(w, review) // Not allowed.
			return
		}
	}
	next.ServeHTTP(w, r)
}

func reply(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

func (o *oauthServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm()
	var err error
	switch r.URL.Path {
	case "/authorize":
		err = o.authorize(w, r)
	case "/token":
		err = o.token(w, r)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (o *oauthServer) authorize(w http.ResponseWriter, r *http.Request) error {
	parts := strings.Split(r.Form.Get("client_id"), ":")
	var account corev1.ServiceAccount
	if len(parts) != 4 || o.s.Client.Get(r.Context(), client.ObjectKey{Namespace: parts[2], Name: parts[3]}, &account) != nil {
		return errors.New("the client is no ServiceAccount")
	}
	var route routev1.Route
	for key, value := range account.Annotations {
		var reference struct {
			Kind      string
			Reference struct{ Kind, Name string }
		}
		if strings.HasPrefix(key, "serviceaccounts.openshift.io/oauth-redirectreference.") && json.Unmarshal([]byte(value), &reference) == nil &&
			reference.Kind == "OAuthRedirectReference" && reference.Reference.Kind == "Route" {
			_ = o.s.Client.Get(r.Context(), client.ObjectKey{Namespace: account.Namespace, Name: reference.Reference.Name}, &route)
		}
	}
	// A path under the same suffix replaces the Route's.
	allowed := "https://" + route.Spec.Host + account.Annotations["serviceaccounts.openshift.io/oauth-redirecturi.dashboard"]
	redirect, _, _ := strings.Cut(r.Form.Get("redirect_uri"), "?")
	switch {
	case route.Name == "" || !strings.HasPrefix(redirect+"/", allowed+"/"):
		return errors.New("the redirect URI is not on the account's Route")
	case r.Form.Get("response_type") == "token": // As if the user had consented.
		http.Redirect(w, r, r.Form.Get("redirect_uri")+"#access_token=implicit", http.StatusFound)
		return nil
	case r.Form.Get("scope") == "" || slices.ContainsFunc(strings.Fields(r.Form.Get("scope")), func(s string) bool { return s != "user:info" && s != "user:check-access" }):
		return errors.New("a ServiceAccount may not ask for these scopes")
	case r.Form.Get("response_type") != "code" || r.Form.Get("code_challenge_method") != "S256":
		return errors.New("the code flow needs PKCE here")
	case r.Method == http.MethodGet:
		_, err := fmt.Fprintf(w, `<html><form method="post" action="%s"><input name="user"><button>Log in</button></form>`, html.EscapeString(r.URL.String()))
		return err
	}
	code := rand.Text()
	o.codes.Store(code, r.Form)
	http.Redirect(w, r, r.Form.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.Form.Get("state")}}.Encode(), http.StatusFound)
	return nil
}

func (o *oauthServer) token(w http.ResponseWriter, r *http.Request) error {
	stored, _ := o.codes.LoadAndDelete(r.Form.Get("code"))
	grant, _ := stored.(url.Values)
	secret := &authnv1.TokenReview{Spec: authnv1.TokenReviewSpec{Token: r.Form.Get("client_secret")}}
	switch {
	case grant == nil || grant.Get("redirect_uri") != r.Form.Get("redirect_uri"):
		return errors.New("invalid_grant")
	case o.s.Client.Create(r.Context(), secret) != nil || secret.Status.User.Username != grant.Get("client_id"):
		return errors.New("the secret is no token of the client's")
	case oauth2.S256ChallengeFromVerifier(r.Form.Get("code_verifier")) != grant.Get("code_challenge"):
		return errors.New("the PKCE verifier does not match")
	}
	token := "sha256~" + rand.Text()
	o.tokens.Store(token, grant)
	reply(w, map[string]string{"access_token": token, "token_type": "Bearer"})
	return nil
}
