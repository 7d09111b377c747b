package doctor

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// answering is a proxy that says only whether its caller's address is private. It makes no connection.
type answering string

func (isPrivate answering) RoundTrip(*http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	recorder.Header().Set(proxyconfig.HeaderCallerIsPrivate, string(isPrivate))
	return recorder.Result(), nil
}

func TestLoadBalancerThatHidesCallersIsNoticed(t *testing.T) {
	for name, c := range map[string]struct {
		annotations map[string]string
		host        string
		isPrivate   answering
		verdict     Verdict
		says        string
	}{
		"AWS's default":                {map[string]string{awsTargetType: "ip"}, "192.0.2.1", "true", Fail, awsPreserve},
		"AWS as the manual says":       {map[string]string{awsTargetType: "ip", awsAttributes: awsPreserve}, "192.0.2.1", "false", Pass, "public address"},
		"another that hides them":      {nil, "192.0.2.1", "true", Note, "share one allowance"},
		"a private network throughout": {nil, "10.0.0.1", "true", Skip, "whether that is your own"},
	} {
		policy := &v1alpha1.RayGuardPolicy{}
		policy.Spec.Exposure.LoadBalancer.Annotations = c.annotations
		doctor := Doctor{policy: policy, site: &url.URL{Scheme: "https", Host: c.host}, web: &http.Client{Transport: c.isPrivate}}
		found := doctor.callerAddress(t.Context())
		assert.Check(t, is.Equal(found.Verdict, c.verdict), name)
		assert.Check(t, is.Contains(found.Message+found.Remedy, c.says), name)
	}
}
