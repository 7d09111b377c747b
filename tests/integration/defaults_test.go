package integration

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

func TestNewClusterIsClosedBeforeItIsOpenedInElevenRequests(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	s.Policy()
	setAvailable(s, sharedProxyOf(s), 2)
	p.settle(t, 0)
	requests := p.apiProxy.Mark()
	cluster := s.Cluster("demo")
	s.Is(cluster, ready, "False/HeadNotReady")
	owns(s, cluster, onRoutes)
	p.settle(t, 0)
	assert.Equal(t, order(requests(), "POST"), "networkpolicies secrets rayguardsites routes rayaccesses")
	assert.Assert(t, len(about(requests())) <= 11, about(requests()))
	assert.Check(t, !strings.Contains(openPorts(s, cluster)(), "0 source"), "a port is open to anyone")
}

func TestWeakerSettingsAreReportedEverywhere(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	policy := s.Policy()
	cluster := s.Cluster("demo")
	admin := pluginUser{harness.Plugin{Kubeconfig: p.Kubeconfig, Namespace: s.Namespace, Dir: t.TempDir()}, t}
	assert.Check(t, len(policy.Status.WeakerSettings)+len(s.Access(cluster).Status.WeakerSettings) == 0)
	assert.Check(t, is.Contains(admin.Run(t.Context(), "doctor").Stdout, "PASS  policy-settings"))

	s.EditPolicy(policy, func(spec *v1alpha1.RayGuardPolicySpec) {
		fixture.Certificates(spec)
		spec.Dashboard.HideSecrets = new(false)
	})
	const both = "(?s)client.expose: true lets.*dashboard.hideSecrets: false lets"
	assert.Check(t, is.Len(policy.Status.WeakerSettings, 2))
	eventuallyMatches(s, "protects less than the defaults in client.expose;", func() string { return s.Is(cluster, isolated, "True").Message })
	// The second may not list policies.
	for _, user := range []pluginUser{admin, p.pluginAs(t, s, "cluster-admin")} {
		for _, command := range []string{"status", "audit", "doctor"} {
			assert.Check(t, is.Regexp(both, user.Run(t.Context(), command).Stdout), command)
		}
	}
}

func TestDedicatedProxyGetsAKeyAndNeverTheToken(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy(fixture.Ingress, fixture.Dedicated)
	head := p.echoHead(t, s, "demo")
	forward := forwardTo(p.proxyFor(s, head, false))
	keysWork(s)
	var captured sync.Map
	user, caFlag := p.pluginAs(t, s, userRole).behind(p, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		captured.Store(auth.BearerToken(r), true)
		forward(w, r)
	}), wildcardCertificate(s))

	user.gets(0, "with a short-lived key", "exec", "demo", caFlag, "--", "true")
	user.gets(1, "your token is not sent to a proxy in the namespace "+s.Namespace, "exec", "demo", caFlag, "--credential=token", "--", "true")
	assert.Check(t, is.Regexp("PASS  credential .*short-lived key", user.Run(t.Context(), "doctor", "demo", caFlag).Stdout))
	for credential := range captured.Range {
		assert.Check(t, credential == "" || accesskey.IsOurs(credential.(string)), "the proxy got a token")
	}
}

func TestGuardsAndTheSharedProxyOutlastTheOnlyPolicyForItsGrace(t *testing.T) {
	p := patientPlatform(t, rayClusters())
	_, err := p.StartControllerManager()
	assert.NilError(t, err)
	p.operator, err = p.StartOperator(t.Context(), p.WebhookPort, nil, "--policy-grace-period=20s")
	assert.NilError(t, errors.Join(err, p.RegisterWebhooks(t.Context(), p.Certificate.CA.CertPEM)))
	s := p.env(t)
	policy := s.Policy(fixture.Ingress)
	cluster := s.Cluster("demo")
	stranger := p.tenant(p.env(t), "stranger")
	takesTheHost := func() error {
		return refusedBy("hosts", stranger.creates(fmt.Sprintf(
			"apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: mine}\nspec: {rules: [{host: %s}]}", names.Of(cluster).DashboardHost(fixture.Domain))))
	}
	s.Eventually(takesTheHost)
	kept := []client.Object{
		testenv.GetIn[admissionv1.ValidatingAdmissionPolicy](s, "", names.HostsGuard),
		testenv.GetIn[admissionv1.ValidatingAdmissionPolicyBinding](s, "", names.KeysGuard),
		testenv.GetIn[networkingv1.Ingress](s, harness.OperatorNamespace, names.Of(cluster).DashboardLabel()),
		sharedProxyOf(s),
	}
	ownedByPolicy := func(want bool) {
		t.Helper()
		for _, before := range kept {
			s.Eventually(func() error {
				now := blank(before)
				err := s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(before), now)
				isOwned := slices.ContainsFunc(now.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == policy.UID })
				return errors.Join(err, testenv.Expect("its UID", now.GetUID(), before.GetUID()), testenv.Expect("the policy owns it", isOwned, want))
			})
		}
	}

	s.Delete(policy)
	ownedByPolicy(false)
	s.Must(takesTheHost())
	policy = s.Policy(fixture.Ingress)
	ownedByPolicy(true)

	s.Delete(policy)
	for _, obj := range kept {
		s.Gone(obj)
	}
	s.Eventually(func() error { return testenv.Expect("the Shared proxy", census(sharedProxyObjects(s)), "") })
}

func TestRefuseRulesHoldWhileTheOperatorIsDown(t *testing.T) {
	p := ownPlatform(t, kubeRay())
	p.start(t)
	s, lenient, uncovered := p.env(t), p.env(t), p.env(t)
	earlier := s.Cluster("earlier", fixture.Env(rayspec.EnvUseTLS, "0"))
	s.Policy(s.Strict, func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.NamespaceSelector = metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{uncovered.Namespace}},
			{Key: "absent", Operator: metav1.LabelSelectorOpDoesNotExist},
		}}
	})
	lenient.Policy(func(spec *v1alpha1.RayGuardPolicySpec) {
		spec.Priority, spec.Admission.TLSOff = 1, v1alpha1.AdmissionAllow
	})
	cluster := s.Cluster("demo", fixture.TokenMode)
	service := &rayv1.RayService{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "model"}, Spec: rayv1.RayServiceSpec{RayClusterSpec: cluster.Spec}}
	job := &rayv1.RayJob{ObjectMeta: service.ObjectMeta, Spec: rayv1.RayJobSpec{RayClusterSpec: &cluster.Spec}}
	s.Create(service, job)
	others := []*rayv1.RayCluster{lenient.Cluster("demo"), uncovered.Cluster("demo")}
	p.settle(t, 0)
	p.operator.Stop()

	trial := tenant{s, client.NewDryRunClient(s.Client)}
	plain := fixture.Env(rayspec.EnvUseTLS, "0")
	for rule, edit := range map[string]fixture.Edit{
		"tlsOff":        plain,
		"ownTLS":        fixture.Env("RAY_TLS_CA_CERT", "/mine"),
		"enableIngress": enableIngress,
		"hostNetwork":   func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Template.Spec.HostNetwork = true },
		"noRayToken":    fixture.Env(rayspec.EnvAuthMode, "disabled"),
	} {
		changed := fixture.Cluster("", "", fixture.TokenMode, edit).Spec
		s.Eventually(func() error { return refusedBy("rules", edits(trial, cluster, edit)) })
		assert.Check(t, is.ErrorContains(edits(trial, service, func(o *rayv1.RayService) { o.Spec.RayClusterSpec = changed }), "admission."+rule))
		assert.Check(t, is.ErrorContains(edits(trial, job, func(o *rayv1.RayJob) { o.Spec.RayClusterSpec = &changed }), "admission."+rule))
	}
	for _, other := range others {
		s.Eventually(func() error { return edits(trial, other, plain) })
	}
	assert.Check(t, edits(trial, cluster, fixture.Suspended))
	assert.Check(t, edits(trial, earlier, fixture.Groups(3)))
	assert.Check(t, edits(trial, earlier, fixture.Suspended))
}

func TestStrayNamesOnPodsAndWorkloadsAreRefused(t *testing.T) {
	p := ownPlatform(t, rayClusters())
	s := p.env(t)
	const (
		containers = "spec: {restartPolicy: %s, serviceAccountName: default, containers: [{name: a, image: a}]}"
		deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, namespace: %s, labels: {%s}}\nspec: {selector: {matchLabels: {a: a}}, template: {metadata: {%s}, " + containers + "}}"
	)
	stored := objectOf(s, deployment, s.Namespace, "", "labels: {a: a}, annotations: {rayguard.io/connect: 'true'}", "Always")
	typo := s.Cluster("typo", fixture.Annotation("rayguard.io/published", "serve"))
	s.Create(stored)
	p.start(t)
	s.Policy()
	assert.Check(t, is.Regexp("InvalidAnnotation rayguard.io/published: .*write rayguard.io/publish,", fmt.Sprint(s.Access(typo).Status.Findings)))

	user := p.tenant(s, "user")
	pod := func(metadata string) error {
		return user.creates(fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: a, %s}\n"+containers, metadata, "Never"))
	}
	s.Eventually(func() error { return refusedBy("pod-names", pod("annotations: {rayguard.io/connect: 'true'}")) })
	for want, err := range map[string]error{
		`ignore the annotation rayguard.io/connect.*the label rayguard.io/connect: "true"`: pod("annotations: {rayguard.io/connect: 'true'}"),

		"ignore the label rayguard.io/cluster":       pod("labels: {rayguard.io/cluster: demo}"),
		"ignore the annotation rayguard.io/publish":  pod("annotations: {rayguard.io/publish: serve}"),
		"ignore this value of the label":             pod("labels: {rayguard.io/connect: 'yes'}"),
		"rayguard.io/cluster without its label":      pod("annotations: {rayguard.io/cluster: demo}"),
		"outside the template":                       user.creates(strings.Replace(fmt.Sprintf(deployment, s.Namespace, "rayguard.io/connect: 'true'", "labels: {a: a}", "Always"), "name: a,", "name: b,", 1)),
		"ignore the annotation rayguard.io/clusters": user.creates(fmt.Sprintf("apiVersion: batch/v1\nkind: CronJob\nmetadata: {name: a}\nspec: {schedule: '@daily', jobTemplate: {spec: {template: {metadata: {annotations: {rayguard.io/clusters: a}}, "+containers+"}}}}", "Never")),
	} {
		assert.Check(t, is.Regexp(want, fmt.Sprint(err)))
	}
	assert.Check(t, pod("labels: {a: b}"))
	assert.Check(t, pod("labels: {rayguard.io/connect: 'true'}, annotations: {rayguard.io/cluster: demo}"))
	assert.Check(t, user.user.Patch(s.Ctx(), stored, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"replicas": 3}}`))), "a stored workload can be changed")
}

func TestPodReachesEachOfItsClustersByItsOwnAddress(t *testing.T) {
	p := plain(t)
	s := p.env(t)
	s.Policy()
	heads := []echoHead{p.echoHead(t, s, "prod"), p.echoHead(t, s, "staging")}
	s.User("pipeline", userRole)
	sidecar := p.sidecar(s, p.proxyFor(s, echoHead{}, true), "pipeline", "prod, staging")
	for i, address := range []string{"127.0.0.1", "127.0.0.2"} {
		api := jobAPI(s, sidecar)
		api.url = strings.Replace(api.url, "127.0.0.1", address, 1)
		assert.Check(t, is.Contains(api.gets(200, "GET", "/", "").Body, " at "+heads[i].dashboard+"\n"))
		s.Must(echoes(dial(s, "tcp", strings.Replace(sidecar.ClientAddress, "127.0.0.1", address, 1))))
	}
}
