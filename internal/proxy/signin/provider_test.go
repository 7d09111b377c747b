package signin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
)

func TestProvidersOutageIsNotBlamedOnTheClientOrAClaim(t *testing.T) {
	const maintenance = "<html>Back soon</html>"
	for _, c := range []struct {
		status   int
		body     string
		isOutage bool
	}{
		{http.StatusTooManyRequests, "error=slow_down", true},
		{http.StatusNotFound, maintenance, true},
		{http.StatusServiceUnavailable, maintenance, true},
		{http.StatusOK, maintenance, true},
		{http.StatusUnauthorized, "error=invalid_client", false},
	} {
		t.Run(fmt.Sprint(c.status), func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			}))
			defer server.Close()

			flow := &Flow{Provider: fixedProvider{server: server}}
			_, err := flow.exchangeGrant(t.Context(), grant{nonce: "any", send: func(ctx context.Context, config oauth2.Config) (*oauth2.Token, error) {
				return config.Exchange(ctx, "code")
			}})
			assert.Check(t, err != nil && errors.Is(err, ErrUnavailable) == c.isOutage, err)

			provider := (&oidc.ProviderConfig{UserInfoURL: server.URL}).NewProvider(t.Context())
			_, err = withUserInfo(t.Context(), oidcServer{provider: provider}, &oauth2.Token{AccessToken: "any"}, claims{})
			assert.Check(t, errors.Is(err, ErrUnavailable) == c.isOutage, err)
		})
	}
}

func TestAskingAgainSendsOnlyOnePrompt(t *testing.T) {
	server := httptest.NewServer(nil)
	defer server.Close()
	for ofPolicy, want := range map[string]string{"": "login ", "select_account": "select_account ", "consent": "consent 0"} {
		flow := &Flow{Provider: fixedProvider{server: server}, Parameters: map[string]string{"prompt": ofPolicy}}
		answer := httptest.NewRecorder()
		assert.NilError(t, flow.sendToProvider(t.Context(), answer, attempt{}, "state", true))
		location, err := url.Parse(answer.Header().Get("Location"))
		assert.NilError(t, err)
		assert.Check(t, is.Equal(location.Query().Get("prompt")+" "+location.Query().Get("max_age"), want))
	}
}
