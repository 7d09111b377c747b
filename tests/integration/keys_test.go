package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	authnv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/plugin/whocan"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const keyRole = "rayguard-key-creator"

// certificateUser has a kubeconfig without a token, and these roles in the namespace.
func (p *platform) certificateUser(s *testenv.Env, name string, roles ...string) (pluginUser, client.Client) {
	s.T.Helper()
	kubeconfig, err := p.ClientCertKubeconfig(name)
	s.Must(err)
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	s.Must(err)
	api, err := harness.NewClient(config)
	s.Must(err)
	for _, role := range roles {
		s.Create(harness.Binding(s.Namespace, role, rbacv1.Subject{Kind: rbacv1.UserKind, Name: name}))
	}
	return pluginUser{harness.Plugin{Kubeconfig: kubeconfig, Namespace: s.Namespace, Dir: s.T.TempDir()}, s.T.(*testing.T)}, api
}

func clusterKey(s *testenv.Env, name, cluster string, access ...v1alpha1.KeyAccess) *v1alpha1.RayAccessKey {
	return keymaker.New(name, names.Target{Namespace: s.Namespace, Resource: names.RayClusters, Name: cluster}, access, time.Now().Add(time.Hour))
}

// keysWork waits until the guard of keys has been in force for long enough. A guard that the
// namespace's policy does not own yet is an earlier test's, and may still go with that test's policy.
func keysWork(s *testenv.Env) {
	s.T.Helper()
	isOurPolicy := func(owner metav1.OwnerReference) bool { return owner.Name == s.Namespace }
	s.Eventually(func() error {
		guard := testenv.GetIn[admissionv1.ValidatingAdmissionPolicyBinding](s, "", names.KeysGuard)
		return testenv.Expect("the policy owns the guard", slices.ContainsFunc(guard.OwnerReferences, isOurPolicy), true)
	})
	s.Eventually(func() error {
		key := clusterKey(s, "first", "none", v1alpha1.KeyRead)
		_, err := keymaker.Create(s.Ctx(), s.Client, key)
		return cmp.Or(err, keymaker.Remove(s.Ctx(), s.Client, key))
	})
}

func storedKeys(s *testenv.Env) []v1alpha1.RayAccessKey {
	s.T.Helper()
	var keys v1alpha1.RayAccessKeyList
	s.Must(s.Client.List(s.Ctx(), &keys, client.InNamespace(s.Namespace)))
	return keys.Items
}

// createsKey returns the secret.
func (u pluginUser) createsKey(args ...string) string {
	u.t.Helper()
	var created struct{ Secret string }
	assert.NilError(u.t, json.Unmarshal([]byte(u.gets(0, "shown only now", append([]string{"key", "create", "-o", "json"}, args...)...).Stdout), &created))
	return created.Secret
}

func TestKeysThroughBothProxies(t *testing.T) {
	p := plain(t)
	for name, isShared := range map[string]bool{"dedicated": false, "shared": true} {
		t.Run(name, func(t *testing.T) {
			s := p.env(t)
			policy := s.Policy(fixture.Ingress, map[bool]fixture.PolicyEdit{true: fixture.Shared, false: fixture.Dedicated}[isShared])
			head := p.echoHead(t, s, "demo")
			s.Access(s.Cluster("other"))
			proxy := p.proxyFor(s, head, isShared)
			board := caller{s, proxy, s.Access(head).Status.DashboardURL}
			alice, _ := p.certificateUser(s, "alice", userRole)
			var caFlag string
			alice.Env, caFlag = router(s, p, proxy)
			keysWork(s)

			printed := alice.gets(0, "the access Run to demo", "key", "create", "ci", "--for", "demo", "--access", "run").Stdout
			assert.Assert(t, is.Regexp(`^export RAYGUARD_KEY='rayguard_ci_\w+'\ncurl -H "Authorization: Bearer \$RAYGUARD_KEY" '`+board.url+`/api/version'\n$`, printed))
			secret := strings.Split(printed, "'")[1]
			board.gets(200, "GET", "/api/version", secret)
			board.gets(200, "PUT", "/api/packages/x", secret)
			assert.Check(t, is.Regexp(`"user":"alice".*"method":"PUT".*"key":"ci"`, proxy.Log()))
			assert.Check(t, is.Contains(board.gets(403, "GET", "/", alice.createsKey("elsewhere", "--for", "other")).Body, "It is for the Ray cluster other"))
			alice.gets(0, `ci +alice +demo +Run +\d{4}-\S+ +Ready`, "key", "list")
			alice.gets(1, "already has a key ci", "key", "create", "ci", "--for", "demo")

			// A tenant's key for a cluster of the same name is not this namespace's.
			tenant := p.env(t)
			tenant.Policy()
			foreign, err := keymaker.Create(s.Ctx(), s.Client, clusterKey(tenant, "foreign", "demo", v1alpha1.KeyRun))
			s.Must(err)
			board.gets(401, "GET", "/", foreign)

			stream, _, err := websocket.Dial(t.Context(), board.url+"/api/jobs/1/logs/tail", //nolint:bodyclose // Dial owns it.
				&websocket.DialOptions{HTTPClient: proxy.HTTP, HTTPHeader: http.Header{accesskey.Header: {secret}}})
			s.Must(err)
			alice.gets(0, "Revoked "+s.Namespace+"/ci", "key", "revoke", secret)
			for err == nil {
				_, _, err = stream.Read(t.Context())
			}
			assert.Check(t, is.Contains(board.gets(401, "GET", "/", secret).Body, "has been revoked"))
			alice.gets(0, "Revoked .*/elsewhere", "key", "revoke", "--creator", "alice")
			alice.gets(0, `ci +alice +demo +Run +\S+ +Revoked`, "key", "list")
			board.gets(200, "GET", "/", alice.createsKey("ci", "--for", "demo"))
			s.Must(s.Client.DeleteAllOf(s.Ctx(), &v1alpha1.RayAccessKey{}, client.InNamespace(s.Namespace)))

			// The plugin makes a key of its own, and leaves none.
			alice.gets(0, `kubectl-rayguard-\w+ +alice +demo.*through `+board.url+`, with a short-lived key`,
				"exec", "demo", caFlag, "--", harness.Bin("kubectl-rayguard"), "--kubeconfig="+alice.Kubeconfig, "-n", s.Namespace, "key", "list")
			assert.Check(t, is.Len(storedKeys(s), 0))
			alice.gets(1, "your kubeconfig has no token|your token is not sent to a proxy in the namespace", "exec", "demo", caFlag, "--credential=token", "--", "true")
			alice.gets(2, "use auto, token or key", "exec", "demo", "--credential=cert", "--", "true")

			viewer, _ := p.certificateUser(s, "viewer", viewerRole, keyRole)
			viewer.gets(0, "Run will not work until you may create rayclusters/dashboard", "key", "create", "hopeful", "--for", "demo", "--access", "Run")
			viewers := viewer.createsKey("mine", "--for", "demo", "--access", "Run")
			board.gets(200, "GET", "/", viewers)
			assert.Check(t, is.Contains(board.gets(403, "POST", "/api/jobs/", viewers).Body, "The key does not allow this now"))

			s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) { spec.Keys.MaxLifetime = &metav1.Duration{} })
			board.gets(401, "GET", "/", viewers)
			viewer.gets(0, "Disabled.*turns keys off", "key", "list", "mine")
			alice.gets(1, "turns keys off", "key", "create", "late", "--for", "demo")
		})
	}
}

func TestOnlyItsCreatorDecidesWhatAKeyIs(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	_, alice := p.certificateUser(s, "alice", userRole)
	_, viewer := p.certificateUser(s, "viewer", viewerRole, keyRole)
	keysWork(s)
	create := func(api client.Client, name string) *v1alpha1.RayAccessKey {
		key := clusterKey(s, name, "demo", v1alpha1.KeyRead)
		_, err := keymaker.Create(s.Ctx(), api, key)
		s.Must(err)
		return key
	}
	edit := func(api client.Client, key *v1alpha1.RayAccessKey, change func(*v1alpha1.RayAccessKeySpec)) error {
		changed := key.DeepCopy()
		change(&changed.Spec)
		return api.Patch(s.Ctx(), changed, client.MergeFrom(key))
	}
	hers, his := create(alice, "hers"), create(viewer, "his")

	for field, change := range map[string]func(*v1alpha1.RayAccessKeySpec){
		"creator":    func(spec *v1alpha1.RayAccessKeySpec) { spec.Creator.Groups = []string{"system:masters"} },
		"no creator": func(spec *v1alpha1.RayAccessKeySpec) { spec.Creator = nil },
		"target":     func(spec *v1alpha1.RayAccessKeySpec) { spec.Target.Name = "other" },
		"access":     func(spec *v1alpha1.RayAccessKeySpec) { spec.Access = []v1alpha1.KeyAccess{v1alpha1.KeyRun} },
		"hash":       func(spec *v1alpha1.RayAccessKeySpec) { spec.SecretHash = accesskey.Hash("mine") },
	} {
		assert.Check(t, is.ErrorContains(edit(s.Client, hers, change), "cannot be changed"), field)
	}
	forever := func(spec *v1alpha1.RayAccessKeySpec) { spec.Expires.Time = time.Now().AddDate(1, 0, 0) }
	assert.Check(t, is.ErrorContains(edit(alice, hers, forever), "keys.maxLifetime"))

	limit := func(spec *v1alpha1.RayAccessKeySpec) { spec.Limits.OpenRequests = 1 }
	assert.Check(t, is.ErrorContains(edit(viewer, hers, limit), "only a key's creator"))
	assert.Check(t, is.ErrorContains(viewer.Delete(s.Ctx(), hers), "only a key's creator"))
	assert.Check(t, edit(viewer, his, limit))
	assert.Check(t, alice.Delete(s.Ctx(), his))

	byHand := clusterKey(s, "by-hand", "demo", v1alpha1.KeyRun)
	byHand.Spec.SecretHash = accesskey.Hash("secret")
	byHand.Spec.Creator = hers.Spec.Creator
	assert.Check(t, is.ErrorContains(viewer.Create(s.Ctx(), byHand), "cannot be copied or restored"))
	byHand.Spec.Creator = &authnv1.UserInfo{Username: "viewer", Groups: []string{"system:masters"}}
	byHand.Spec.Expires.Time = time.Now().Add(3 * time.Second)
	s.Must(viewer.Create(s.Ctx(), byHand))
	assert.DeepEqual(t, byHand.Spec.Creator.Groups, []string{"system:authenticated"})
	s.Gone(byHand)

	customers := clusterKey(s, "customers", "demo", v1alpha1.KeyApp)
	customers.Spec.Service, customers.Spec.SecretHash = true, accesskey.Hash("secret")
	customers.Spec.Expires.Time = time.Now().Add(2 * time.Second)
	s.Create(customers)
	s.Eventually(func() error { // It stays, with its usage.
		conditions := testenv.Get[v1alpha1.RayAccessKey](s, "customers").Status.Conditions
		return testenv.Expect("it has expired", len(conditions) > 0 && conditions[0].Reason == v1alpha1.ReasonExpired, true)
	})
}

func TestKeyThatWasStoredUncheckedIsRefusedAndThePluginWaitsForTheGuard(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	s := p.env(t)
	forged := clusterKey(s, "forged", "demo", v1alpha1.KeyRun)
	forged.Spec.SecretHash = accesskey.Hash("secret")
	forged.Spec.Creator = &authnv1.UserInfo{Username: "admin", Groups: []string{"system:masters"}}
	s.Create(forged) // There is no webhook and no guard yet.

	p.start(t)
	s.Policy()
	early := clusterKey(s, "early", "demo", v1alpha1.KeyRead)
	secret, err := keymaker.Create(s.Ctx(), s.Client, early)
	assert.NilError(t, err, "the plugin must wait for a new guard")
	assert.Assert(t, accesskey.Matches(secret, testenv.Get[v1alpha1.RayAccessKey](s, early.Name).Spec.SecretHash))

	s.Edit(forged, func() { forged.Spec.Limits.OpenRequests = 1 })
	p.settle(t, 0)
	forged = testenv.Get[v1alpha1.RayAccessKey](s, forged.Name)
	assert.Equal(t, forged.Status.Conditions[0].Reason, v1alpha1.ReasonCreatorUnverified)
	assert.Assert(t, accesskey.ValidUntil(forged).IsZero())
}

func TestPluginsKeyIsRenewedUntilItIsRevoked(t *testing.T) {
	s := plain(t).env(t)
	s.Policy()
	keysWork(s)
	clock, warnings := clocktesting.NewFakeClock(time.Now()), make(chan string, 10)
	key := &keymaker.Temporary{API: s.Client, Clock: clock, Target: names.Target{Namespace: s.Namespace, Resource: names.RayClusters, Name: "demo"}}
	key.Warn = func(format string, _ ...any) { warnings <- format }
	stop, err := key.Start(t.Context())
	s.Must(err)
	defer stop()
	step := func(duration time.Duration) {
		s.Eventually(func() error { return testenv.Expect("it waits", clock.HasWaiters(), true) })
		clock.Step(duration)
	}
	first, firstSecret := storedKeys(s)[0], key.Secret()

	step(6 * time.Minute)
	s.Eventually(func() error {
		return testenv.Expect("renewed", storedKeys(s)[0].Spec.Expires.After(first.Spec.Expires.Time), true)
	})
	assert.Equal(t, key.Secret(), firstSecret)

	step(time.Hour) // The laptop slept.
	s.Eventually(func() error { return testenv.Expect("replaced", key.Secret() != firstSecret, true) })

	for _, stored := range storedKeys(s) {
		s.Must(keymaker.Revoke(s.Ctx(), s.Client, client.ObjectKeyFromObject(&stored)))
	}
	step(6 * time.Minute)
	assert.Check(t, is.Contains(<-warnings, "has been revoked"))
	assert.Check(t, is.Len(storedKeys(s), 2))
}

func TestWhoCanListsEveryWayIn(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	service := servedBy(s, "demo")
	s.Access(s.Cluster("demo", func(c *rayv1.RayCluster) {
		c.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(service, rayv1.GroupVersion.WithKind("RayService"))}
	}))
	grant := func(subject rbacv1.Subject, group, resource, verb string, objects ...string) {
		role := &rbacv1.Role{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: subject.Name}, Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{group}, Resources: strings.Fields(resource), Verbs: strings.Fields(verb), ResourceNames: objects},
		}}
		binding := harness.Binding(s.Namespace, role.Name, subject)
		binding.RoleRef.Kind = "Role"
		s.Create(role, binding)
	}
	user := func(name string) rbacv1.Subject { return rbacv1.Subject{Kind: rbacv1.UserKind, Name: name} }
	grant(user("on-owner"), "ray.io", "rayservices/dashboard", "create", "serve")
	grant(user("on-another"), "ray.io", "rayclusters/dashboard", "*", "another")
	grant(rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "debuggers"}, "", "pods/exec pods/portforward", "create")
	grant(rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Name: "backup"}, "", "secrets", "list")
	grant(user("deployer"), "apps", "deployments", "create")
	grant(user("patcher"), "apps", "deployments", "patch")
	grant(user("job-maker"), "ray.io", "raycronjobs", "create")
	grant(user("secret-writer"), "", "secrets", "update")
	grant(user("networker"), "networking.k8s.io", "networkpolicies", "create")
	grant(user("pod-caller"), "", "pods/proxy", "get")
	grant(user("team-admin"), "*", "rolebindings roles localsubjectaccessreviews rayaccesses rayaccesskeys", "get list create")
	alice, _ := p.certificateUser(s, "alice", appRole)
	keysWork(s)
	alice.createsKey("acme", "--for", "demo", "--access", "App,Run")

	admin := pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
	var report whocan.Report
	s.Must(json.Unmarshal([]byte(admin.gets(0, "", "who-can", "demo", "-o", "json").Stdout), &report))
	found := map[string]string{}
	for _, holder := range report.Holders {
		found[holder.Name] = fmt.Sprint(holder.Direct, holder.Indirect)
	}
	for name, want := range map[string]string{
		"on-owner":              "[run] []",
		"on-another":            "",
		"debuggers":             "[] [exec port-forward]",
		s.Namespace + "/backup": "[] [read-secrets]",
		"deployer":              "[] [create-pods]",
		"patcher":               "[] [create-pods]",
		"job-maker":             "[] [create-pods]",
		"secret-writer":         "[] [write-secrets]",
		"networker":             "[] [open-network]",
		"pod-caller":            "[] [api-proxy]",
		"alice":                 "[app] []",
		"acme":                  "[app] []",
		"system:masters":        "[read run app] [create-pods exec port-forward read-secrets edit-object write-secrets open-network api-proxy]",
	} {
		assert.Check(t, is.Equal(found[name], want), name)
	}

	teamAdmin, _ := p.certificateUser(s, "team-admin")
	teamAdmin.gets(3, `User +alice +app +- +RoleBinding/alice-.*Key +acme +app +- +alice, until.*you may not list clusterrolebindings`, "who-can", "demo")
}
