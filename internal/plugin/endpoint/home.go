package endpoint

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// FetchFromHome gets a page under a Shared proxy's home page, with the user's token. c needs no Access.
func (c Cluster) FetchFromHome(ctx context.Context, page string) (io.ReadCloser, error) {
	address, err := url.Parse(page)
	if err != nil {
		return nil, err
	}
	hasThisHome := func(policy v1alpha1.RayGuardPolicy) bool {
		return strings.TrimSuffix(policy.Status.HomeURL, "/") == "https://"+address.Host
	}
	if address.Scheme != "https" || !c.confirmed(ctx, hasThisHome) {
		return nil, fmt.Errorf("%s is no policy's home page now, so no credential is sent there", address.Host)
	}
	token, err := c.token(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w; open %s in a browser", err, page)
	}
	roots, err := c.Roots()
	if err != nil {
		return nil, err
	}
	transport := withBearer(connector.NewTransport(roots), func() string { return token })
	response, err := connector.Get(ctx, transport, address)
	if err != nil {
		return nil, withRemedy(err, address.Host)
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		return nil, connector.FailureOf(response)
	}
	return response.Body, nil
}
