package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// shop is a cluster with a published port, behind a Shared proxy.
type shop struct {
	Env        *testenv.Env
	platform   *platform
	app, board caller
	admin      pluginUser
	caFlag     string
}

func newShop(t *testing.T) shop {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo", fixture.Param("dashboard-port", fmt.Sprint(jobList(t))), fixture.Annotation(rayspec.AnnotationPublish, "serve"),
		fixture.HeadPorts(corev1.ContainerPort{Name: "serve", ContainerPort: application(t, "model")}))
	setAvailable(s, sharedProxyOf(s), 1)
	runningHead(s, p, cluster)
	status, proxy := appsOf(s, cluster, 1), p.proxyFor(s, echoHead{}, true)
	found := shop{Env: s, platform: p, app: caller{s, proxy, status.Apps[0].URL}, board: caller{s, proxy, status.DashboardURL}}
	found.admin = p.pluginAs(t, s, "cluster-admin")
	found.admin.Env, found.caFlag = router(s, p, proxy)
	keysWork(s)
	return found
}

// jobList is a dashboard on which bob has one job running.
func jobList(t *testing.T) int32 {
	server, port := harness.ServeApp(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `[{"submission_id": "his", "status": "RUNNING", "metadata": {"rayguard.io/submitted-by": "bob"}},
			{"submission_id": "done", "status": "SUCCEEDED", "metadata": {"rayguard.io/submitted-by": "bob"}}, {"submission_id": "other", "status": "RUNNING"}]`)
	}))
	t.Cleanup(server.Close)
	return port
}

// socket returns a context that ends when the proxy cuts the stream.
func (c caller) socket(credential string) context.Context {
	c.s.T.Helper()
	options := &websocket.DialOptions{HTTPClient: c.proxy.HTTP, HTTPHeader: http.Header{"Authorization": {"Bearer " + credential}}}
	conn, _, err := websocket.Dial(c.s.T.Context(), c.url+"/socket", options) //nolint:bodyclose // Dial owns it.
	c.s.Must(err)
	return conn.CloseRead(c.s.T.Context())
}

func isCut(stream context.Context, s *testenv.Env) {
	s.T.Helper()
	s.Eventually(func() error { return testenv.Expect("the stream is cut", stream.Err() != nil, true) })
}

func keyIs(s *testenv.Env, name, reason string) {
	s.T.Helper()
	eventuallyMatches(s, " "+reason+" ", func() string { return fmt.Sprint(testenv.Get[v1alpha1.RayAccessKey](s, name).Status.Conditions) })
}

func editKey(s *testenv.Env, api client.Client, name string, change func(*v1alpha1.RayAccessKeySpec)) error {
	key := testenv.Get[v1alpha1.RayAccessKey](s, name)
	before := key.DeepCopy()
	change(&key.Spec)
	return api.Patch(s.Ctx(), key, client.MergeFrom(before))
}

func TestPersonalKeyEndsWithItsCreator(t *testing.T) {
	shop := newShop(t)
	p, s := shop.platform, shop.Env
	withToken := func(token string) pluginUser {
		kubeconfig, err := harness.WriteKubeconfig(t.TempDir(), p.Config, token)
		s.Must(err)
		return pluginUser{harness.Plugin{Kubeconfig: kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
	}

	robots := withToken(s.User("robot", appRole)).createsKey("robots", "--for", "demo", "--access", "App")
	s.User("runner", appRole)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "step"}}
	pod.Spec = corev1.PodSpec{ServiceAccountName: "runner", Containers: []corev1.Container{{Name: "step", Image: "none"}}}
	s.Create(pod)
	request := &authnv1.TokenRequest{}
	request.Spec.BoundObjectRef = &authnv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}
	s.Must(s.Client.SubResource("token").Create(s.Ctx(), testenv.Get[corev1.ServiceAccount](s, "runner"), request))
	printed := withToken(request.Status.Token).gets(0, "ends with the pod step", "key", "create", "pods", "--for", "demo", "--access", "App").Stdout
	pods := strings.Split(printed, "'")[1]
	alice, _ := p.certificateUser(s, "alice", appRole)
	hers := alice.createsKey("hers", "--for", "demo", "--access", "App", "--valid-for", "60d")
	for _, secret := range []string{robots, pods, hers} {
		shop.app.gets(200, "GET", "/", secret)
	}
	shop.admin.gets(0, `hers +alice +demo +App +\S+ +Ready +\S+\n`, "key", "list")

	s.Delete(pod)
	s.Delete(testenv.Get[corev1.ServiceAccount](s, "robot"))
	s.Create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "robot"}})
	s.Delete(harness.Binding(s.Namespace, appRole, rbacv1.Subject{Kind: rbacv1.UserKind, Name: "alice"}))
	shop.app.gets(401, "GET", "/", pods)
	shop.app.gets(401, "GET", "/", robots)
	refusal := shop.app.gets(403, "GET", "/", hers).Body
	assert.Check(t, !strings.Contains(refusal, "alice") && !strings.Contains(refusal, s.Namespace) && !strings.Contains(refusal, "Role"), refusal)
	keyIs(s, "hers", v1alpha1.ReasonCreatorLacksRights)
	shop.admin.gets(0, "hers .* CreatorLacksRights .*\npods .* CreatorGone .*\nrobots .* CreatorGone", "key", "list")

	// The harness's admin may impersonate anyone.
	root := pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
	root.gets(1, "cannot be made with --as a ServiceAccount", "key", "create", "hidden", "--for", "demo", "--as", accesskey.AccountPrefix+s.Namespace+":runner")

	s.Create(harness.Binding(s.Namespace, userRole, rbacv1.Subject{Kind: rbacv1.GroupKind, Name: "staff"}),
		harness.Binding(s.Namespace, viewerRole, rbacv1.Subject{Kind: rbacv1.UserKind, Name: "member"}))
	asMember := []string{"key", "create", "--for", "demo", "--as", "member", "--as-group", "staff", "--as-group", "system:authenticated"}
	root.gets(0, "will stop at .*--service.*ServiceAccount.*rayguard grant", append(asMember, "by-group", "--access", "Run")...)
	assert.Check(t, !strings.Contains(root.gets(0, "", append(asMember, "brief", "--access", "Run", "--valid-for", "11h")...).Stderr, "will stop"))
	assert.Check(t, !strings.Contains(root.gets(0, "", append(asMember, "by-name", "--access", "Read")...).Stderr, "will stop"))
	root.gets(0, `by-group .* Ready, stops \d{4}-`, "key", "list")
}

func TestOthersMayOnlyRevokeOrTightenAKey(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	_, alice := p.certificateUser(s, "alice", userRole)
	_, colleague := p.certificateUser(s, "colleague", userRole)
	keysWork(s)
	key := clusterKey(s, "hers", "demo", v1alpha1.KeyRun)
	key.Spec.Limits = v1alpha1.KeyLimits{RequestsPerMinute: 10, OpenRequests: 10}
	_, err := keymaker.Create(s.Ctx(), alice, key)
	s.Must(err)

	for what, widen := range map[string]func(*v1alpha1.RayAccessKeySpec){
		"extend": func(spec *v1alpha1.RayAccessKeySpec) { spec.Expires.Time = time.Now().AddDate(0, 0, 89) },
		"raise":  func(spec *v1alpha1.RayAccessKeySpec) { spec.Limits.RequestsPerMinute++ },
		"drop":   func(spec *v1alpha1.RayAccessKeySpec) { spec.Limits.OpenRequests = 0 },
		"rotate": func(spec *v1alpha1.RayAccessKeySpec) {
			spec.Rotation = &v1alpha1.KeyRotation{SecretHash: accesskey.Hash("mine")}
		},
	} {
		assert.Check(t, is.ErrorContains(editKey(s, colleague, "hers", widen), "only a key's creator may extend"), what)
		assert.Check(t, editKey(s, alice, "hers", widen), what)
	}
	assert.Check(t, is.ErrorContains(editKey(s, alice, "hers", func(spec *v1alpha1.RayAccessKeySpec) { spec.Service = true }), "cannot be changed"))
	assert.Check(t, editKey(s, colleague, "hers", func(spec *v1alpha1.RayAccessKeySpec) {
		spec.Expires.Time, spec.Limits, spec.Revoked = time.Now().Add(time.Hour), v1alpha1.KeyLimits{RequestsPerMinute: 1, OpenRequests: 1}, true
	}))
	assert.Check(t, is.ErrorContains(editKey(s, s.Client, "hers", func(spec *v1alpha1.RayAccessKeySpec) { spec.Revoked = false }), "cannot be unset"))

	for _, role := range []string{appRole, keyRole} {
		customer, api := p.certificateUser(s, "only-"+role, role)
		customer.gets(1, "you may not list the keys", "key", "list")
		_, err := keymaker.Read(s.Ctx(), api, client.ObjectKeyFromObject(key))
		assert.Check(t, is.ErrorContains(err, "only a key's creator"))
	}
}

func TestServiceKeyLivesInGitAndRotates(t *testing.T) {
	shop := newShop(t)
	p, s := shop.platform, shop.Env
	tool, err := harness.NewClient(&rest.Config{Host: p.Config.Host, BearerToken: s.User("delivery", "cluster-admin"), TLSClientConfig: rest.TLSClientConfig{CAData: p.Config.CAData}})
	s.Must(err)
	secret := accesskey.NewSecret("acme")
	manifest := clusterKey(s, "acme", "demo", v1alpha1.KeyApp)
	manifest.Spec.SecretHash = accesskey.Hash(secret)
	manifest.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("RayAccessKey"))
	sync := func(api client.Client) error {
		text, err := json.Marshal(manifest)
		s.Must(err)
		return api.Patch(s.Ctx(), manifest.DeepCopy(), client.RawPatch(types.ApplyPatchType, text), client.FieldOwner("tool"), client.ForceOwnership)
	}

	assert.Check(t, is.ErrorContains(sync(tool), "would act as the tool that applies it"))
	manifest.Labels = map[string]string{"kustomize.toolkit.fluxcd.io/name": "apps"}
	assert.Check(t, is.ErrorContains(sync(s.Client), "would act as the tool that applies it"))
	manifest.Spec.Service = true
	customer, customersAPI := p.certificateUser(s, "customer", appRole, userRole)
	assert.Check(t, is.ErrorContains(sync(customersAPI), "the right to update its target"))
	manifest.Spec.Access = []v1alpha1.KeyAccess{v1alpha1.KeyRun}
	assert.Check(t, is.ErrorContains(sync(tool), "only the access App"))
	manifest.Spec.Access = []v1alpha1.KeyAccess{v1alpha1.KeyApp}
	s.Must(sync(tool))
	assert.Check(t, is.Regexp(`(?s)X-Forwarded-Key: acme\r.*X-Forwarded-User: system:rayguard:key:[^:]+:acme`, shop.app.gets(200, "GET", "/", secret).Body))
	shop.board.gets(403, "GET", "/", secret)

	rotate := func(overlap string) string {
		return strings.Split(shop.admin.gets(0, "shown only now", "key", "rotate", "acme", "--overlap", overlap).Stdout, "'")[1]
	}
	stream := shop.app.socket(secret)
	customer.gets(1, "right to update its target", "key", "rotate", "acme")
	second := rotate("1d")
	s.Must(sync(tool))
	shop.app.gets(200, "GET", "/", second)
	shop.app.gets(200, "GET", "/", secret)
	assert.NilError(t, stream.Err())
	third := rotate("0s")
	isCut(stream, s)
	assert.Check(t, is.Contains(shop.app.gets(401, "GET", "/", second).Body, "has been replaced"))
	shop.app.gets(200, "GET", "/", third)
	shop.admin.gets(3, `Key +acme +app +- +a service key, until`, "who-can", "demo")

	customer.gets(0, "Revoked", "key", "revoke", "acme")
	s.Must(sync(tool))
	keyIs(s, "acme", v1alpha1.ReasonRevoked)
	shop.app.gets(401, "GET", "/", third)
	shop.admin.gets(1, "revoked or refused", "key", "rotate", "acme")
	shop.admin.gets(2, "only published ports", "key", "create", "x", "--for", "demo", "--service", "--access", "Run")
}

func TestPluginNeedsOnlyAKeyAndAnAddress(t *testing.T) {
	shop := newShop(t)
	holder := pluginUser{harness.Plugin{Kubeconfig: "/does/not/exist", Namespace: "none", Dir: t.TempDir(), Env: shop.admin.Env}, t}
	exec := []string{"exec", "--address", shop.board.url + "/#/jobs", shop.caFlag, "--", "sh", "-c", `echo "$RAY_ADDRESS"; curl -s --noproxy '*' "$RAY_API_SERVER_ADDRESS/api/jobs/"`}
	holder.gets(2, "needs a key's secret in the variable RAYGUARD_KEY", exec...)

	secret := shop.admin.createsKey("ci", "--for", "demo", "--access", "Run")
	shop.board.gets(200, "GET", "/", secret)
	holder.Env = append(slices.Clone(holder.Env), accesskey.EnvKey+"="+secret)
	holder.gets(0, `ray://unix:.*"submission_id".*with the key ci`, exec...)
	holder.gets(2, "starts with https://", "connect", "--address", "http://ray.example")
	holder.gets(2, "either one NAME, or --address", "dashboard", "demo", "--address", shop.board.url)
	shop.admin.gets(0, "Revoked", "key", "revoke", "ci")
	shop.board.gets(401, "GET", "/", secret)
	holder.gets(1, "has been revoked", exec...)

	for _, group := range []string{"key", "session", "completion"} {
		holder.gets(2, `unknown command "typo"`, group, "typo")
	}
	holder.gets(2, "such as 90s, 15m, 12h or 30d", "key", "create", "x", "--valid-for", "a month")
}
