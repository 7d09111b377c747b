package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

type oidcServer struct {
	provider *oidc.Provider
	client   *http.Client
}

// OIDC is an OpenID Connect provider.
type OIDC struct {
	Config     v1alpha1.OIDC
	ClientID   string
	SecretsDir string
	server     discovered[oidcServer]
}

func (o *OIDC) discover(ctx context.Context) (oidcServer, error) {
	bundle, err := os.ReadFile(filepath.Join(o.SecretsDir, proxyconfig.OIDCCAFile))
	if err != nil && !os.IsNotExist(err) {
		return oidcServer{}, err
	}
	client := clientTrusting(o.SecretsDir, bundle)
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), o.Config.Issuer)
	if err != nil {
		return oidcServer{}, fmt.Errorf("discovering %s: %w", o.Config.Issuer, err)
	}
	return oidcServer{provider: provider, client: client}, nil
}

// Client implements Provider.
func (o *OIDC) Client(ctx context.Context) (oauth2.Config, *http.Client, error) {
	secret, err := os.ReadFile(filepath.Join(o.SecretsDir, proxyconfig.ClientSecretFile)) //nolint:gosec // The path is from a flag.
	if err != nil {
		return oauth2.Config{}, nil, fmt.Errorf("the Secret in dashboard.oidc.secretName needs the key clientSecret: %w", err)
	}
	server, err := o.server.get(ctx, o.discover)
	if err != nil {
		return oauth2.Config{}, nil, err
	}
	return oauth2.Config{
		ClientID:     o.ClientID,
		ClientSecret: strings.TrimSpace(string(secret)),
		Endpoint:     server.provider.Endpoint(),
		Scopes:       append([]string{oidc.ScopeOpenID}, o.Config.Scopes...),
	}, server.client, nil
}

// EndSessionURL implements Provider.
func (o *OIDC) EndSessionURL(ctx context.Context) string {
	var metadata struct {
		EndSession string `json:"end_session_endpoint"`
	}
	if server, err := o.server.get(ctx, o.discover); err == nil {
		_ = server.provider.Claims(&metadata)
	}
	return metadata.EndSession
}

// Identify implements Provider.
func (o *OIDC) Identify(ctx context.Context, token *oauth2.Token, nonce string) (Session, error) {
	server, err := o.server.get(ctx, o.discover)
	if err != nil {
		return Session{}, unavailable(err)
	}
	stated, err := o.fromIDToken(ctx, server, token, nonce)
	if err != nil {
		return Session{}, err
	}
	wanted := slices.Collect(maps.Values(o.Config.ExtraClaims))
	wanted = append(wanted, o.Config.UsernameClaim, o.Config.GroupsClaim)
	if slices.ContainsFunc(wanted, func(name string) bool { return stated[name] == nil }) {
		stated, err = withUserInfo(ctx, server, token, stated)
		if err != nil {
			return Session{}, err
		}
	}
	return identityFrom(o.Config, stated)
}

type claims = map[string]json.RawMessage

// fromIDToken verifies the ID token and returns its claims. It returns nil if a refresh brought no ID token.
func (o *OIDC) fromIDToken(ctx context.Context, server oidcServer, token *oauth2.Token, nonce string) (stated claims, err error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" && nonce == "" {
		return nil, nil
	}
	idToken, err := server.provider.Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, raw)
	if err != nil && strings.Contains(err.Error(), "fetching keys") { // The library keeps only the text of that error.
		return nil, unavailable(err)
	}
	if err != nil {
		return nil, fmt.Errorf("the ID token is not valid: %w", err)
	}
	if nonce != "" && idToken.Nonce != nonce {
		return nil, errors.New("the ID token belongs to another sign-in")
	}
	err = idToken.Claims(&stated)
	return stated, err
}

// withUserInfo adds the claims that some providers, such as Okta, give only there. Those of the ID token win.
func withUserInfo(ctx context.Context, server oidcServer, token *oauth2.Token, stated claims) (claims, error) {
	var subject string
	_ = json.Unmarshal(stated["sub"], &subject) // There may be no ID token.
	info, err := server.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil && server.provider.UserInfoEndpoint() != "" && !userInfoRefusal.MatchString(err.Error()) {
		// Going on would drop the user's groups. The endpoint's own error is left out, since it may hold the token.
		return nil, unavailable(errors.New("the userinfo endpoint does not answer"))
	}
	var more claims
	if err == nil {
		err = info.Claims(&more)
	}
	hasClaims := err == nil && more != nil
	if !hasClaims || (stated != nil && info.Subject != subject) {
		return stated, nil
	}
	maps.Copy(more, stated)
	return more, nil
}

// userInfoRefusal tells an endpoint that refuses the token from one that is out of order.
// The library gives an answer's status only as the start of its error.
var userInfoRefusal = regexp.MustCompile(`^40[013] `)
