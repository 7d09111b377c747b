package endpoint

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
)

func TestWhereTheUsersTokenIsSent(t *testing.T) {
	ca, err := pki.NewAuthority("proxy", time.Now(), time.Hour)
	assert.NilError(t, err)
	const path = "/clusters/team/demo"
	shared := names.ServiceHost(names.Policy("main").Proxy(), "rayguard-system")
	stored := fixture.Policy("main")
	stored.Status.SharedProxyHost = shared
	for name, c := range map[string]struct{ address, refusal string }{
		"the Shared proxy of any policy": {"https://" + shared + path, ""},
		"a Dedicated proxy":              {"https://" + names.ServiceHost(names.Cluster{Namespace: "team", Name: "demo"}.Proxy(), "team"), "could capture it"},
		"its name in another namespace":  {"https://" + names.ServiceHost(names.Policy("main").Proxy(), "tenant") + path, "no credential is sent"},
		"any other Service":              {"https://spy.tenant.svc" + path, "no credential is sent"},
		"another cluster's path":         {"https://" + shared + "/clusters/team/other", "no credential is sent"},
		"plain HTTP":                     {"http://" + shared + path, "no credential is sent"},
	} {
		access := &v1alpha1.RayAccess{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "demo"}}
		access.Status = v1alpha1.RayAccessStatus{Policy: "team", InternalURL: c.address, CABundle: string(ca.CertPEM)}
		token, err := Cluster{Config: &rest.Config{BearerToken: "mine"}, Client: fixture.API(stored), Access: access}.tokenForProxy(t.Context())
		assert.Check(t, (token == "mine") == (c.refusal == "") && strings.Contains(fmt.Sprint(err), c.refusal), "%s: %v", name, err)
	}
}

func TestWhichPublicAddressesAreCalled(t *testing.T) {
	label := names.Cluster{Namespace: "team", Name: "demo"}.DashboardLabel()
	stored := fixture.Policy("main")
	stored.Status.Domain = "ray.example"
	for address, isCalled := range map[string]bool{
		"https://" + label + ".ray.example":         true,
		"https://" + label + ".spy.example":         false,
		"https://other.ray.example":                 false,
		"http://" + label + ".ray.example":          false,
		"https://" + label + ".rayguard-system.svc": false,
	} {
		access := &v1alpha1.RayAccess{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "demo"}, Status: v1alpha1.RayAccessStatus{DashboardURL: address}}
		_, err := Cluster{Config: &rest.Config{}, Client: fixture.API(stored), Access: access}.atURL(t.Context())
		assert.Check(t, (err == nil) == isCalled, address)
	}
}
