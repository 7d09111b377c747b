package integration

import (
	"encoding/json"
	"fmt"
	"testing"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/removal"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestGrantOpensOneObjectAndEndsByItself(t *testing.T) {
	shop := newShop(t)
	p, s := shop.platform, shop.Env
	s.Access(s.Cluster("other"))
	bob, _ := p.certificateUser(s, "bob")
	bob.Env = shop.admin.Env
	bob.gets(1, "kubectl rayguard grant demo -n "+s.Namespace+" --user 'bob' --access Read --valid-for 1d", "status", "demo")
	bob.gets(1, "--access Run", "exec", "demo", "--", "true")

	shop.admin.gets(2, "either --user or --group", "grant", "demo")
	shop.admin.gets(1, "no RayCluster typo", "grant", "typo", "--user", "bob")

	var granted struct{ Name string }
	s.Must(json.Unmarshal([]byte(shop.admin.gets(0, "", "grant", "demo", "--user", "bob", "--access", "run", "--valid-for", "30d", "-o", "json").Stdout), &granted))
	shop.admin.gets(3, `User +bob +read,run +- +RoleBinding/`+granted.Name+` until \d{4}-`, "who-can", "demo")
	bob.gets(0, "with a short-lived key", "exec", "demo", shop.caFlag, "--", "true")
	assert.Check(t, is.Contains(bob.Run(t.Context(), "status", "demo").Stdout, shop.board.url))
	bob.gets(1, "forbidden", "grant", "demo", "--user", "bob", "--valid-for", "365d")
	bob.gets(1, "grant other", "exec", "other", "--", "true")
	secret := bob.createsKey("his", "--for", "demo", "--access", "Run,App")
	shop.board.gets(200, "PUT", "/api/packages/x", secret)
	shop.app.gets(403, "GET", "/", secret)

	shop.admin.gets(0, "bob has the access Run to demo until", "grant", "demo", "--user", "bob", "--access", "Run", "--valid-for", "2s")
	named := metav1.ObjectMeta{Namespace: s.Namespace, Name: granted.Name}
	s.Gone(&rbacv1.RoleBinding{ObjectMeta: named})
	s.Gone(&rbacv1.Role{ObjectMeta: named})
	shop.board.gets(403, "PUT", "/api/packages/x", secret)
}

func TestRevokeEndsAPersonsAccessAndListsWhatIsLeft(t *testing.T) {
	shop := newShop(t)
	p, s := shop.platform, shop.Env
	bob, _ := p.certificateUser(s, "bob", "cluster-admin")
	shop.admin.gets(0, "", "grant", "demo", "--user", "bob", "--access", "App")
	shop.admin.gets(0, "", "grant", "demo", "--user", "carol", "--access", "App")
	personal, service := bob.createsKey("his", "--for", "demo", "--access", "App"), bob.createsKey("customers", "--for", "demo", "--service")
	token := s.User("robot", appRole)
	for _, credential := range []string{personal, service, token} {
		shop.app.gets(200, "GET", "/", credential)
	}
	hisStream, customersStream, robotsStream := shop.app.socket(personal), shop.app.socket(service), shop.app.socket(token)
	elsewhere := p.env(t)
	elsewhere.Create(harness.Binding(elsewhere.Namespace, userRole, rbacv1.Subject{Kind: rbacv1.UserKind, Name: "bob"}))

	p.pluginAs(t, s, userRole).gets(1, "you may manage none", "revoke", "--user", "bob")
	shop.admin.gets(2, "--user", "revoke")
	var report removal.Report
	s.Must(json.Unmarshal([]byte(shop.admin.gets(3, "", "revoke", "--user", "bob", shop.caFlag, "-o", "json").Stdout), &report))
	assert.DeepEqual(t, report.Namespaces, []string{s.Namespace})
	assert.Check(t, is.Regexp(`^\[\{Grant \S+ rayguard-grant-demo-app-\w+ \} \{Key \S+ his \}\]$`, fmt.Sprint(report.Ended)))
	assert.Check(t, is.Regexp(`^\[\{RoleBinding [^}]*kubectl delete[^}]*\} \{ServiceKey [^}]*key rotate customers[^}]*\} \{Job \S+ demo/his [^}]*ray job stop -- 'his'\}\]$`, fmt.Sprint(report.Left)))
	assert.Check(t, is.Regexp("ClusterRoleBindings", fmt.Sprint(report.Unseen)))
	isCut(hisStream, s)
	shop.admin.gets(3, "User +carol +app", "who-can", "demo")

	// This user's right is left, and the stream ends all the same.
	shop.admin.gets(3, "open streams of .*:robot end in: "+s.Namespace+".*These are left", "revoke", "--user", accesskey.AccountPrefix+s.Namespace+":robot", shop.caFlag)
	isCut(robotsStream, s)
	assert.NilError(t, customersStream.Err())
	s.Eventually(func() error {
		return testenv.Expect("its end is known", testenv.Get[v1alpha1.RayAccessRevocation](s, names.Revocation("bob")).Status.KeptUntil.IsZero(), false)
	})
}
