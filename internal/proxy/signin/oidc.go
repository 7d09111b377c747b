package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/rayguard/rayguard/internal/proxyconfig"
)

const (
	reservedPrefix = "system:"
	// The API server reads this so for user names, but not for groups.
	noPrefix = "-"
)

// GroupsProblem says why a session has no groups. It is zero where the provider stated them.
type GroupsProblem int

const (
	groupsAbsent GroupsProblem = iota + 1
	groupsTooMany
)

// Explain returns sentences for a user who is refused.
func (p GroupsProblem) Explain() string {
	return map[GroupsProblem]string{
		groupsAbsent:  "Your identity provider sent no groups, so no group's rights apply. If you are in one, an admin should check the policy's dashboard.oidc.groupsClaim and scopes.",
		groupsTooMany: "Your identity provider left your groups out because there are too many, so no group's rights apply. An admin can have it send only those that are assigned to this application.",
	}[p]
}

type oidcServer struct {
	provider *oidc.Provider
	client   *http.Client
}

// OIDC is an OpenID Connect provider.
type OIDC struct {
	Config     proxyconfig.OIDC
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
	return oidcServer{provider, client}, nil
}

// Client implements Provider.
func (o *OIDC) Client(ctx context.Context) (oauth2.Config, *http.Client, error) {
	secret, err := os.ReadFile(filepath.Join(o.SecretsDir, proxyconfig.ClientSecretFile))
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

// Identify implements Provider.
func (o *OIDC) Identify(ctx context.Context, token *oauth2.Token, nonce string) (Session, error) {
	server, err := o.server.get(ctx, o.discover)
	if err != nil {
		return Session{}, err
	}
	claims, err := o.claims(ctx, server, token, nonce)
	if err != nil {
		return Session{}, err
	}
	session, err := identityFrom(o.Config, claims)
	session.Refresh = token.RefreshToken
	return session, err
}

func (o *OIDC) claims(ctx context.Context, server oidcServer, token *oauth2.Token, nonce string) (claims map[string]json.RawMessage, err error) {
	raw, _ := token.Extra("id_token").(string)
	if raw == "" && nonce == "" { // The answer to a refresh need not have one.
		info, err := server.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
		if err != nil {
			return nil, errors.New("the provider gave neither an ID token nor user info") // Its own words may hold the token.
		}
		err = info.Claims(&claims)
		return claims, err
	}
	idToken, err := server.provider.Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, fmt.Errorf("the ID token is not valid: %w", err)
	}
	if nonce != "" && idToken.Nonce != nonce {
		return nil, errors.New("the ID token belongs to another sign-in")
	}
	err = idToken.Claims(&claims)
	return claims, err
}

func identityFrom(config proxyconfig.OIDC, claims map[string]json.RawMessage) (Session, error) {
	var name string
	if err := json.Unmarshal(claims[config.UsernameClaim], &name); err != nil || name == "" {
		return Session{}, fmt.Errorf("the ID token has no text claim %q: check dashboard.oidc.usernameClaim and scopes", config.UsernameClaim)
	}
	verified, stated := claims["email_verified"]
	if config.UsernameClaim == "email" && stated && strings.Trim(string(verified), `"`) != "true" {
		return Session{}, errors.New("the provider has not verified your email address")
	}
	if config.UsernamePrefix != noPrefix {
		name = config.UsernamePrefix + name
	}
	session := Session{Username: name, GroupsProblem: groupsProblem(config.GroupsClaim, claims)}
	if strings.HasPrefix(session.Username, reservedPrefix) {
		return Session{}, errors.New("user names that start with system: are reserved for Kubernetes")
	}
	var groups []string
	if raw, ok := claims[config.GroupsClaim]; ok && json.Unmarshal(raw, &groups) != nil {
		groups = make([]string, 1)
		if json.Unmarshal(raw, &groups[0]) != nil {
			return Session{}, fmt.Errorf("the claim %q is not a list of names: check dashboard.oidc.groupsClaim", config.GroupsClaim)
		}
	}
	for _, group := range groups {
		if group = config.GroupsPrefix + group; !strings.HasPrefix(group, reservedPrefix) {
			session.Groups = append(session.Groups, group)
		}
	}
	return session, nil
}

func groupsProblem(claim string, claims map[string]json.RawMessage) GroupsProblem {
	var elsewhere map[string]string
	switch {
	case claims[claim] != nil:
		return 0
	case json.Unmarshal(claims["_claim_names"], &elsewhere) == nil && elsewhere[claim] != "": // As Entra sends it.
		return groupsTooMany
	default:
		return groupsAbsent
	}
}
