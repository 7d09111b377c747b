package probe

import (
	"context"
	"net/http"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// NewToken returns a tester that asks a head's dashboard for Ray's version, without a token.
func NewToken() *Tester[v1alpha1.HeadTestResult] { return newTester(0, tryWithoutToken) }

// tryWithoutToken follows no redirect and reads no body, since a tenant writes the answer.
func tryWithoutToken(ctx context.Context, target Target) v1alpha1.HeadTestResult {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+target.Address+"/api/version", nil)
	if err != nil {
		return ""
	}
	transport := &http.Transport{DisableKeepAlives: true, MaxResponseHeaderBytes: 16 << 10}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return v1alpha1.HeadRefused
	case http.StatusOK:
		return v1alpha1.HeadAccepted
	default:
		return ""
	}
}
