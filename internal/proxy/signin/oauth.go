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
