package signin

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"strings"

	"golang.org/x/oauth2"
	authnv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

type openShiftServer struct {
	endpoint oauth2.Endpoint
	client   *http.Client
}

// OpenShift is the cluster's OAuth server. The proxy's ServiceAccount is the
// client, and its token the client's secret.
type OpenShift struct {
	API                  *rest.Config
	ClientID, SecretsDir string
	Reviewer             *auth.Reviewer
	server               discovered[openShiftServer]
}

func (o *OpenShift) discover(ctx context.Context) (openShiftServer, error) {
	core, err := coreclient.NewForConfig(o.API)
	if err != nil {
		return openShiftServer{}, err
	}
	var metadata struct {
		Authorize string `json:"authorization_endpoint"`
		Token     string `json:"token_endpoint"`
	}
	body, err := core.RESTClient().Get().AbsPath("/.well-known/oauth-authorization-server").DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &metadata)
	}
	if err != nil {
		return openShiftServer{}, fmt.Errorf("discovering OpenShift's OAuth server: %w", err)
	}
	bundles := [][]byte{o.API.CAData}
	if apiCAs, err := os.ReadFile(o.API.CAFile); err == nil {
		bundles = append(bundles, apiCAs)
	}
	serving, err := core.ConfigMaps("openshift-config-managed").Get(ctx, "oauth-serving-cert", metav1.GetOptions{})
	switch {
	case err == nil:
		bundles = append(bundles, []byte(serving.Data["ca-bundle.crt"]))
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return openShiftServer{}, fmt.Errorf("reading the OAuth server's certificate: %w", err)
	}
	return openShiftServer{
		// The client's ID has colons, which basic authentication handles badly.
		endpoint: oauth2.Endpoint{AuthURL: metadata.Authorize, TokenURL: metadata.Token, AuthStyle: oauth2.AuthStyleInParams},
		client:   clientTrusting(o.SecretsDir, bundles...),
	}, nil
}

// Client implements Provider.
func (o *OpenShift) Client(ctx context.Context) (oauth2.Config, *http.Client, error) {
	secret := o.API.BearerToken
	if o.API.BearerTokenFile != "" { // The kubelet rotates it.
		current, err := os.ReadFile(o.API.BearerTokenFile) //nolint:gosec // The path is the pod's own.
		if err != nil {
			return oauth2.Config{}, nil, err
		}
		secret = strings.TrimSpace(string(current))
	}
	server, err := o.server.get(ctx, o.discover)
	return oauth2.Config{
		ClientID:     o.ClientID,
		ClientSecret: secret,
		Endpoint:     server.endpoint,
		Scopes:       []string{"user:info"},
	}, server.client, err
}

// Identify implements Provider. The token is reviewed again as it is used, so
// that a revoked token or a changed group takes effect.
func (o *OpenShift) Identify(ctx context.Context, token *oauth2.Token, _ string) (Session, error) {
	user, err := o.Reviewer.Authenticate(ctx, token.AccessToken, auth.Scope{}, nil)
	if err != nil {
		return Session{}, unavailable(err)
	}
	return Session{Username: user.Username, Token: token.AccessToken}, nil
}

// EndSessionURL implements Provider.
func (o *OpenShift) EndSessionURL(context.Context) string { return "" }

// WithoutScopes returns the user behind a session's token. Its scopes limit what
// the token can do at the API server, not what its user may do here. A token
// that a caller brings must keep its scopes.
func WithoutScopes(user authnv1.UserInfo) authnv1.UserInfo {
	user.Extra = maps.Clone(user.Extra)
	delete(user.Extra, accesskey.ExtraScopes)
	return user
}
