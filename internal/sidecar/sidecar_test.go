package sidecar

import (
	"fmt"
	"testing"
	"time"

	"gotest.tools/v3/fs"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestSidecarListensOnlyOnLoopback(t *testing.T) {
	for _, address := range []string{"0.0.0.0:8265", "[::]:8265", "192.0.2.1:8265", ":8265"} {
		_, err := listen(t.Context(), address, 0)
		assert.Check(t, is.ErrorContains(err, "listen on a loopback address"), address)
	}
}

func TestWhichReportsTheSidecarFollows(t *testing.T) {
	ca, err := pki.NewAuthority("proxy", time.Now(), time.Hour)
	assert.NilError(t, err)
	for name, c := range map[string]struct{ cluster, address, ca, want string }{
		"a proxy":         {"demo", "https://proxy.svc", string(ca.CertPEM), "<nil>"},
		"plain HTTP":      {"demo", "http://proxy.svc", string(ca.CertPEM), "has no proxy now"},
		"no CA":           {"demo", "https://proxy.svc", "", "has no proxy now"},
		"no such cluster": {"other", "https://proxy.svc", string(ca.CertPEM), "does not exist"},
	} {
		access := &v1alpha1.RayAccess{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: c.cluster}}
		access.Status = v1alpha1.RayAccessStatus{InternalURL: c.address, CABundle: c.ca}
		target := names.Target{Namespace: "team", Resource: names.RayClusters, Name: "demo"}
		_, err := (&locator{target: target, api: fixture.API(access), tokenFile: fs.NewFile(t, "token", fs.WithContent("t")).Path()}).locate(t.Context())
		assert.Check(t, is.Contains(fmt.Sprint(err), c.want), name)
	}
}
