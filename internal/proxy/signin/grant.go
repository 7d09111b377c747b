package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/rayguard/rayguard/internal/proxy/limits"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// errRevoked means that the provider has refused a grant for good.
var errRevoked = errors.New("the identity provider does not accept the grant")

// grant is an authorization code or a refresh token.
type grant struct {
	// nonce is empty for a refresh token.
	nonce string
	// style is how the provider takes the client's secret, if that is known.
	style oauth2.AuthStyle
	send  func(context.Context, oauth2.Config) (*oauth2.Token, error)
}

// isRefusedBy reports whether an error code is about the grant, and not about the client.
func (g grant) isRefusedBy(code string) bool {
	ofRefreshToken := []string{"invalid_request", "token_inactive"} // Dex's and Hydra's words.
	return code == "invalid_grant" || (g.nonce == "" && slices.Contains(ofRefreshToken, code))
}

// exchangeGrant gives the provider a grant, and returns the user whom it names.
// With an error it still returns a new refresh token, since that voids the old one.
func (f *Flow) exchangeGrant(ctx context.Context, g grant) (Session, error) {
	config, client, err := f.client(ctx)
	if err != nil {
		return Session{}, err
	}
	sender := *client
	if g.nonce == "" {
		sender.Timeout = limits.RefreshTimeout
	}
	token, style, err := f.send(context.WithValue(ctx, oauth2.HTTPClient, &sender), config, g)
	if err != nil {
		return Session{}, err
	}

	session, err := f.Provider.Identify(context.WithValue(ctx, oauth2.HTTPClient, client), token, g.nonce)
	session.idToken, _ = token.Extra("id_token").(string)
	if token.RefreshToken != "" {
		session.Refresh = token.RefreshToken
		session.AuthStyle = style
		session.Confirmed = f.Clock.Now()
		session.NextRefresh = session.Confirmed.Add(refreshInterval(token))
	}
	return session, err
}

// send tries a second style only after a refusal that may be about the first.
// Left to itself, the library repeats any failed request, even one that has spent the grant.
func (f *Flow) send(ctx context.Context, config oauth2.Config, g grant) (_ *oauth2.Token, _ oauth2.AuthStyle, failure error) {
	for _, style := range f.stylesFor(config, g) {
		config.Endpoint.AuthStyle = style
		token, err := g.send(ctx, config)

		// A refusal's body is left out: some providers echo the grant or the client's secret.
		refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
		switch {
		case err == nil:
			f.takesParams.Store(style == oauth2.AuthStyleInParams)
			return token, style, nil
		case !answered:
			return nil, style, unavailable(err)
		case !isAboutTheRequest(refusal):
			return nil, style, unavailable(fmt.Errorf("the provider answered HTTP %d", refusal.Response.StatusCode))
		case refusal.ErrorCode == "invalid_grant":
			return nil, style, errRevoked
		case g.isRefusedBy(refusal.ErrorCode):
			failure = errRevoked
		case failure == nil:
			failure = fmt.Errorf("the identity provider refused the proxy with HTTP %d %.80q; "+
				"an admin should check the client's ID and secret", refusal.Response.StatusCode, refusal.ErrorCode)
		}
	}
	return nil, oauth2.AuthStyleAutoDetect, failure
}

// isAboutTheRequest tells the provider's own refusal from an outage, or from the page of something in front of it.
func isAboutTheRequest(refusal *oauth2.RetrieveError) bool {
	status := refusal.Response.StatusCode
	if status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		return false
	}
	return refusal.ErrorCode != "" || status == http.StatusBadRequest || status == http.StatusUnauthorized
}

func (f *Flow) stylesFor(config oauth2.Config, g grant) []oauth2.AuthStyle {
	switch {
	case config.Endpoint.AuthStyle != oauth2.AuthStyleAutoDetect:
		return []oauth2.AuthStyle{config.Endpoint.AuthStyle}
	case g.style != oauth2.AuthStyleAutoDetect:
		return []oauth2.AuthStyle{g.style}
	case f.takesParams.Load():
		return []oauth2.AuthStyle{oauth2.AuthStyleInParams, oauth2.AuthStyleInHeader}
	default:
		return []oauth2.AuthStyle{oauth2.AuthStyleInHeader, oauth2.AuthStyleInParams}
	}
}

func (f *Flow) client(ctx context.Context) (oauth2.Config, *http.Client, error) {
	config, client, err := f.Provider.Client(ctx)
	if err != nil {
		return config, nil, unavailable(err)
	}
	config.RedirectURL = proxyconfig.Origin(f.CallbackHost, f.PublicPort) + proxyconfig.CallbackPath
	return config, client, nil
}

// sendToProvider redirects the browser to the provider. With askAgain, that prompts for a login even if it has a session.
func (f *Flow) sendToProvider(ctx context.Context, w http.ResponseWriter, try attempt, sealedState string, askAgain bool) error {
	config, _, err := f.client(ctx)
	if err != nil {
		return err
	}
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(try.Verifier), oauth2.SetAuthURLParam("nonce", try.Nonce)}
	for name, value := range f.Parameters {
		options = append(options, oauth2.SetAuthURLParam(name, value))
	}
	switch prompts := strings.Fields(f.Parameters["prompt"]); {
	case !askAgain || slices.Contains(prompts, "login") || slices.Contains(prompts, "select_account"):
	case len(prompts) == 0:
		options = append(options, oauth2.SetAuthURLParam("prompt", "login"))
	default: // Entra takes only one prompt. This asks for the same.
		options = append(options, oauth2.SetAuthURLParam("max_age", "0"))
	}
	redirect(w, config.AuthCodeURL(sealedState, options...))
	return nil
}

// redeem turns the provider's answer into a new session.
func (f *Flow) redeem(r *http.Request, try attempt) (Session, error) {
	answer := r.URL.Query()
	if refusal := answer.Get("error"); refusal != "" {
		message := fmt.Sprintf("the identity provider answered %.80s: %.300s", refusal, answer.Get("error_description"))
		return Session{}, errors.New(strings.TrimSuffix(message, ": "))
	}
	if answer.Get("code") == "" {
		return Session{}, ErrStale
	}
	session, err := f.exchangeGrant(r.Context(), grant{nonce: try.Nonce, send: func(ctx context.Context, config oauth2.Config) (*oauth2.Token, error) {
		return config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(try.Verifier))
	}})
	session.Started = f.Clock.Now()
	session.Expires = session.Started.Add(proxyconfig.SessionLifetime)
	if session.Refresh == "" && session.Token == "" {
		session.Expires = session.Started.Add(limits.UnrefreshedSession)
	}
	return session, err
}
