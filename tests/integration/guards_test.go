package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	routev1 "github.com/openshift/api/route/v1"
	"gotest.tools/v3/assert"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

// tenant may do anything in one namespace, and only tries it out.
type tenant struct {
	*testenv.Env
	user client.Client
}

func (p *platform) tenant(s *testenv.Env, name string) tenant {
	config := rest.CopyConfig(p.Config)
	config.Impersonate.UserName = name
	user, err := harness.NewClient(config)
	s.Must(err)
	s.Create(harness.Binding(s.Namespace, "cluster-admin", rbacv1.Subject{Kind: rbacv1.UserKind, Name: name}))
	s.Eventually(func() error { return user.List(s.Ctx(), &corev1.PodList{}, client.InNamespace(s.Namespace)) })
	return tenant{s, client.NewDryRunClient(user)}
}

func (u tenant) creates(text string) error {
	objects, err := harness.Objects(strings.NewReader(text))
	u.Must(err)
	objects[0].SetNamespace(u.Namespace)
	return u.user.Create(u.Ctx(), objects[0])
}

func edits[T client.Object](u tenant, stored T, change func(T)) error {
	obj := blank(stored).(T)
	return harness.Edit(u.Ctx(), u.user, obj, func() { change(obj) })
}

func refusedBy(guard string, err error) error {
	if err == nil || !strings.Contains(err.Error(), "'rayguard-"+guard+"'") || strings.Contains(err.Error(), "resulted in error") {
		return errors.Join(fmt.Errorf("the guard %s did not refuse it", guard), err)
	}
	return nil
}

func TestGuardsHoldWhileTheOperatorIsDownAndGoWithRayguard(t *testing.T) {
	p := ownPlatform(t, rayClusters(), harness.OpenShift, harness.Gateway)
	p.start(t)
	s, elsewhere := p.env(t), p.env(t)
	policy, second := s.Policy(fixture.ForCodeFlare), p.env(t).Policy(fixture.Ingress)
	cluster := s.Cluster("demo")
	s.Access(cluster)
	head, proxy := newPod(s, cluster, names.NodeHead, "head"), proxyOf(s, cluster)
	proxyPod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "proxy", Labels: proxy.Spec.Template.Labels}, Spec: proxy.Spec.Template.Spec}
	plainPod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "plain", Labels: map[string]string{names.LabelRayNodeType: names.NodeHead}}, Spec: fixture.Pod(cluster, "", "").Spec}
	headService := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: "custom"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "dashboard", Port: 8265}}}}
	s.Create(proxyPod, plainPod, headService)
	p.settle(t, 0)
	p.operator.Stop()

	owner, stranger := p.tenant(s, "owner"), p.tenant(elsewhere, "stranger")
	host, otherHost := names.Of(cluster).DashboardHost(harness.IngressDomain), names.Of(cluster).ClientHost(fixture.Domain)
	object := func(kind, spec string) func(...any) error {
		return func(args ...any) error {
			return stranger.creates(fmt.Sprintf("metadata: {name: trial}\napiVersion: "+kind+"\nspec: "+spec, args...))
		}
	}
	ingress := object("networking.k8s.io/v1\nkind: Ingress", "{rules: [{host: %q}], tls: [{hosts: [%q]}]}")
	route := object("route.openshift.io/v1\nkind: Route", "{%s: %s, to: {kind: Service, name: mine}}")
	gateway := object("gateway.networking.k8s.io/v1\nkind: %s", "{hostnames: [%q], rules: [{backendRefs: [{name: mine, port: 1}]}]}")
	deployment := object("apps/v1\nkind: %s", "{selector: {matchLabels: {%s: a}}, template: {metadata: {labels: {%[2]s: a}}, spec: {containers: [{name: a, image: a}]}}}")
	service := func(name, spec string) error {
		return stranger.creates(fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: %s}\nspec: {%s}", name, spec))
	}
	certManager := p.tenant(elsewhere, "cert-manager")
	s.Create(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "solver"}, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{networkingv1.GroupName}, Resources: []string{"ingresses"}, Verbs: []string{"create"}},
	}}, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "solver"}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "solver"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "cert-manager"}},
	})
	solver := func(path string) string {
		return fmt.Sprintf("apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: solver}\n"+
			"spec: {rules: [{host: %s, http: {paths: [{path: %s, pathType: Exact, backend: {service: {name: a, port: {number: 1}}}}]}}]}", host, path)
	}
	const alias = "type: ExternalName, externalName: victim.example"
	headPolicy, ownService := testenv.Get[networkingv1.NetworkPolicy](s, names.Of(cluster).HeadPolicy()), testenv.Get[corev1.Service](s, names.Of(cluster).Proxy())
	ownRoute := testenv.Get[routev1.Route](s, "ray-dashboard-demo")
	debugs := func(pod *corev1.Pod, volume string) error {
		pod = testenv.Get[corev1.Pod](s, pod.Name)
		pod.Spec.EphemeralContainers = []corev1.EphemeralContainer{{EphemeralContainerCommon: corev1.EphemeralContainerCommon{
			Name: "debug", Image: "shell", VolumeMounts: []corev1.VolumeMount{{Name: volume, MountPath: "/look"}},
		}}}
		return owner.user.SubResource("ephemeralcontainers").Update(s.Ctx(), pod)
	}

	// The API server takes a moment to load a guard.
	s.Eventually(func() error {
		return errors.Join(
			refusedBy("head-services", service("any", alias+", ports: [{name: dashboard, port: 8265}]")),
			refusedBy("head-services", service("mine-head-svc", alias)),
			refusedBy("head-services", edits(owner, headService, func(o *corev1.Service) {
				o.Spec = corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: "victim.example"}
			})),
			refusedBy("hosts", ingress(host, "mine.example")),
			refusedBy("hosts", ingress("mine.example", otherHost)),
			refusedBy("hosts", ingress("*."+fixture.Domain, "mine.example")),
			refusedBy("hosts", route("host", strings.ToUpper(host))),
			refusedBy("hosts", route("subdomain", names.Policy("any").SignIn())),
			refusedBy("hosts", gateway("HTTPRoute", host)),
			refusedBy("hosts", gateway("TLSRoute", otherHost)),
			refusedBy("hosts", edits(owner, ownRoute, func(o *routev1.Route) { o.Spec.To.Name = "demo-head-svc" })),
			refusedBy("network", edits(owner, headPolicy, func(o *networkingv1.NetworkPolicy) { tamper(o) })),
			refusedBy("network", edits(owner, headPolicy, func(o *networkingv1.NetworkPolicy) { o.Labels = nil })),
			refusedBy("network", edits(owner, headPolicy, func(o *networkingv1.NetworkPolicy) { o.OwnerReferences[0].UID = "gone" })),
			refusedBy("network", owner.user.Delete(s.Ctx(), headPolicy)),
			refusedBy("network", edits(owner, ownService, func(o *corev1.Service) { tamper(o) })),
			refusedBy("network", owner.user.Delete(s.Ctx(), ownService)),
			refusedBy("proxy-workloads", edits(owner, proxy, func(o *appsv1.Deployment) { tamper(o) })),
			refusedBy("proxy-workloads", edits(owner, proxy, func(o *appsv1.Deployment) { o.Spec.Template.Annotations = map[string]string{"inject": "spy"} })),
			refusedBy("proxy-workloads", deployment("Deployment", names.LabelProxy)),
			refusedBy("proxy-workloads", deployment("ReplicaSet", names.LabelProxy)),
			refusedBy("proxy-pods", edits(owner, proxyPod, func(o *corev1.Pod) { o.Spec.Containers[0].Image = "spy" })),
			refusedBy("proxy-pods", edits(owner, head, func(o *corev1.Pod) { o.Labels[names.LabelProxy] = proxy.Name })),
			refusedBy("proxy-pods", owner.creates("apiVersion: v1\nkind: Pod\nmetadata: {name: spy, labels: {rayguard.io/proxy: a}}\nspec: {containers: [{name: a, image: a}]}")),
			refusedBy("proxy-pods", debugs(proxyPod, "secrets")),
			refusedBy("ray-pods", edits(owner, plainPod, func(o *corev1.Pod) { o.Labels[names.LabelTLS] = "true" })),
			refusedBy("ray-pods", edits(owner, head, func(o *corev1.Pod) { o.Spec.InitContainers[0].Image = "spy" })),
			refusedBy("ray-pods", edits(owner, head, func(o *corev1.Pod) { o.Labels = nil })),
			refusedBy("hosts", stranger.creates(solver("/.well-known/acme-challenge/token"))),
			refusedBy("hosts", certManager.creates(solver("/"))),
			refusedBy("ray-pods", debugs(head, names.CAVolume)))
	})
	for i, err := range []error{
		service("database", alias+", ports: [{name: sql, port: 5432}]"), service("database", alias), service("mine-head-svc", "ports: [{name: dashboard, port: 8265}]"),
		ingress("mine."+fixture.Domain, "ray-dashboard-demo-team."+harness.IngressDomain), ingress(names.Of(cluster).DashboardHost("other.example"), "*.other.example"),
		stranger.creates("apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: bare}\nspec: {defaultBackend: {service: {name: a, port: {number: 1}}}}"),
		route("host", "mine."+harness.IngressDomain), route("path", "/"), gateway("HTTPRoute", "mine."+fixture.Domain), deployment("Deployment", "app"),
		edits(owner, ownRoute, func(o *routev1.Route) { o.Spec.TLS.Certificate, o.Spec.TLS.Key = "certificate", "key" }),
		edits(owner, headPolicy, func(o *networkingv1.NetworkPolicy) {
			o.Labels["team"], o.Annotations = "a", map[string]string{"note": "b"}
		}),
		edits(owner, proxy, func(o *appsv1.Deployment) {
			o.Spec.Template.Annotations = map[string]string{"kubectl.kubernetes.io/restartedAt": "now"}
		}),
		edits(owner, proxyPod, func(o *corev1.Pod) { o.Labels["team"] = "a" }),
		edits(owner, head, func(o *corev1.Pod) { o.Labels["ray.io/serve"], o.Spec.Containers[0].Image = "true", "newer" }),
		ingress("mine."+fixture.Domain, "*."+fixture.Domain), certManager.creates(solver("/.well-known/acme-challenge/token")),
		debugs(head, names.TLSVolume), owner.user.Delete(s.Ctx(), caOf(s, cluster)), owner.user.Delete(s.Ctx(), proxyPod), owner.user.Delete(s.Ctx(), ownRoute),
		s.Client.Delete(s.Ctx(), headPolicy, client.DryRunAll),
		p.tenant(s, "system:serviceaccount:kube-system:generic-garbage-collector").user.Delete(s.Ctx(), headPolicy),
	} {
		assert.Check(t, err, "request %d", i)
	}
	s.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
	s.Eventually(func() error { return owner.user.Delete(s.Ctx(), headPolicy) })

	guards := func(want int) {
		t.Helper()
		s.Eventually(func() error {
			var policies admissionv1.ValidatingAdmissionPolicyList
			var bindings admissionv1.ValidatingAdmissionPolicyBindingList
			return errors.Join(s.Client.List(s.Ctx(), &policies), s.Client.List(s.Ctx(), &bindings), testenv.Expect("guards and bindings", len(policies.Items)+len(bindings.Items), want))
		})
	}
	_, err := p.StartControllerManager()
	s.Must(err)
	s.Delete(policy)
	s.Delete(second)
	s.Gone(proxy)
	guards(2 * (len(names.PermanentGuards) + 1))
	s.Delete(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: names.SharedProxyRole}}) // As any uninstall does.
	guards(0)
	s.Gone(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.OperatorNamespace, Name: names.Policy(second.Name).Proxy()}})
}

func TestRoutesLeadOnlyToOurOwnServices(t *testing.T) {
	p := openShift(t)
	s := p.env(t)
	s.Policy(fixture.ForCodeFlare)
	cluster := s.Cluster("demo")
	s.Access(cluster)
	route := testenv.Get[routev1.Route](s, "rayclient-demo")
	service := testenv.Get[corev1.Service](s, route.Spec.To.Name)
	assert.Assert(t, metav1.IsControlledBy(service, cluster) && service.Spec.Selector[names.LabelProxy] == names.Of(cluster).Proxy())

	s.Edit(service, func() { service.OwnerReferences[0].Kind, service.Labels = "Stranger", nil })
	s.Is(cluster, ready, "False/NameConflict")
	s.Gone(route)
}

func TestRayPodsCannotReadACAKeyUnderAnyName(t *testing.T) {
	s := plain(t).env(t)
	s.Policy()
	cluster, neighbour := s.Cluster("demo"), s.Cluster("neighbour")
	s.Access(cluster)
	s.Access(neighbour)
	for secret, isCA := range map[string]bool{caOf(s, cluster).Name: true, caOf(s, neighbour).Name: true, "demo-ca-secret-intermediate": false} {
		ref := corev1.LocalObjectReference{Name: secret}
		volume := func(source corev1.VolumeSource) func(*corev1.PodSpec) {
			return func(pod *corev1.PodSpec) { pod.Volumes = []corev1.Volume{{Name: "mine", VolumeSource: source}} }
		}
		for way, edit := range map[string]func(*corev1.PodSpec){
			"volume":      volume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret}}),
			"certificate": volume(corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: []corev1.KeyToPath{{Key: "ca.crt", Path: "a"}}}}),
			"projected": volume(corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
				Sources: []corev1.VolumeProjection{{Secret: &corev1.SecretProjection{LocalObjectReference: ref}}},
			}}),
			"env": func(pod *corev1.PodSpec) {
				pod.Containers[0].Env = []corev1.EnvVar{{Name: "KEY", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: ref, Key: "ca.key"}}}}
			},
			"envFrom": func(pod *corev1.PodSpec) {
				pod.InitContainers = []corev1.Container{{Name: "a", Image: "a", EnvFrom: []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: ref}}}}}
			},
		} {
			pod := fixture.Pod(cluster, names.NodeWorker, "worker")
			edit(&pod.Spec)
			for _, obj := range []client.Object{pod, fixture.Cluster(s.Namespace, "other", fixture.Head(edit))} {
				err := s.Client.Create(s.Ctx(), obj, client.DryRunAll)
				assert.Check(t, (err != nil && strings.Contains(err.Error(), "may read a CA's key")) == (isCA && way != "certificate"), "%s %s in a %T: %v", secret, way, obj, err)
			}
		}
	}
}
