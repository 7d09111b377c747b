package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/rayguard/rayguard/internal/shared/limits"
	"github.com/rayguard/rayguard/internal/shared/proxyconfig"
)

// errRevoked means that the provider has refused a grant for good.
var errRevoked = errors.New("the identity provider does not accept the grant")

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
	prompts := strings.Fields(f.Parameters["prompt"])
	if askAgain && !slices.Contains(prompts, "login") && !slices.Contains(prompts, "select_account") {
		prompts = append(prompts, "login")
		options = append(options, oauth2.SetAuthURLParam("prompt", strings.Join(prompts, " ")))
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
	session, err := f.exchangeGrant(r.Context(), try.Nonce, func(ctx context.Context, config oauth2.Config) (*oauth2.Token, error) {
		return config.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(try.Verifier))
	})
	session.Expires = f.Clock.Now().Add(limits.SessionLifetime)
	return session, err
}

// tokenRequest sends a grant to the provider: an authorization code or a refresh token.
type tokenRequest func(context.Context, oauth2.Config) (*oauth2.Token, error)

// exchangeGrant gives the provider a grant, and returns the user whom it names.
// With an error it still returns a new refresh token, since that voids the old one.
func (f *Flow) exchangeGrant(ctx context.Context, nonce string, request tokenRequest) (Session, error) {
	config, client, err := f.client(ctx)
	if err != nil {
		return Session{}, err
	}
	ctx = context.WithValue(ctx, oauth2.HTTPClient, client)
	token, err := request(ctx, config)
	// A refusal's body is left out: some providers echo the grant or the client's secret.
	refusal, answered := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case answered && refusal.ErrorCode == "invalid_grant":
		return Session{}, errRevoked
	case answered && refusal.Response.StatusCode < http.StatusInternalServerError:
		return Session{}, fmt.Errorf("the identity provider refused the proxy with HTTP %d %.80q; "+
			"an admin should check the client's ID and secret", refusal.Response.StatusCode, refusal.ErrorCode)
	case answered:
		return Session{}, unavailable(fmt.Errorf("the provider answered HTTP %d", refusal.Response.StatusCode))
	case err != nil:
		return Session{}, unavailable(err)
	}
	session, err := f.Provider.Identify(ctx, token, nonce)
	if token.RefreshToken != "" {
		session.Refresh = token.RefreshToken
		session.Confirmed = f.Clock.Now()
		session.NextRefresh = session.Confirmed.Add(refreshInterval(token))
	}
	return session, err
}
