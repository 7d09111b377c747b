// Package audit finds the Ray clusters that are open. It judges by what is in
// force, NetworkPolicies, pods and routes, whoever made them.
package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/findings"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// The kinds of finding.
const (
	NotIsolated = "NotIsolated"
	NoTLS       = "NoTLS"
	Exposed     = "Exposed"
	Misdirects  = "MisdirectsKubeRay"
	// NotChecked is for a kind of route that the user may not list. It is never a clean result.
	NotChecked = "NotChecked"
)

// The kinds of note, beside the reasons of a RayAccess's findings.
const (
	OpenToNamespace = "OpenToNamespace"
	ClientPortOpen  = "ClientPortOpen"
)

// Finding is one way in which a cluster is open.
type Finding struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Kind      string `json:"kind"`
	// Object is KIND/NAME of what must change, if that is not the cluster itself.
	Object string `json:"object,omitempty"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitempty"`
}

// Report is the result of an audit.
type Report struct {
	Clusters int       `json:"clusters"`
	Findings []Finding `json:"findings"`
	// Notes are what a policy leaves open on purpose, or blocks. They do not change the exit code.
	Notes []Finding `json:"notes"`
}

// Run audits one namespace, or all for "".
func Run(ctx context.Context, c client.Reader, namespace string) (Report, error) {
	found, err := survey.Clusters(ctx, c, namespace)
	if err != nil {
		return Report{}, err
	}
	report := Report{Clusters: len(found.Subjects), Findings: []Finding{}, Notes: []Finding{}}
	for _, subject := range found.Subjects {
		c := &cluster{namespace: found.Namespaces[subject.Meta.Namespace], report: &report}
		c.Subject, c.around = found.Around(subject)
		c.audit()
	}
	return report, nil
}

type cluster struct {
	findings.Subject
	around    findings.Surroundings
	namespace *survey.Namespace
	// status is empty where rayguard does not cover the cluster.
	status    v1alpha1.RayAccessStatus
	encrypted bool
	report    *Report
}

func (c *cluster) add(list *[]Finding, f Finding) {
	f.Namespace, f.Cluster = c.Meta.Namespace, c.Meta.Name
	for _, earlier := range slices.Backward(*list) {
		if earlier == f {
			return
		} else if earlier.Cluster != f.Cluster {
			break
		}
	}
	*list = append(*list, f)
}

func (c *cluster) found(f Finding) { c.add(&c.report.Findings, f) }
func (c *cluster) note(f Finding)  { c.add(&c.report.Notes, f) }

func (c *cluster) audit() {
	if i := slices.IndexFunc(c.namespace.Accesses, func(access v1alpha1.RayAccess) bool { return access.Name == c.Meta.Name }); i >= 0 {
		c.status = c.namespace.Accesses[i].Status
	}
	c.encrypted = !slices.ContainsFunc(c.around.Pods, func(pod *corev1.Pod) bool {
		ray := rayspec.RayContainer(pod, c.Spec)
		return ray == nil || rayspec.ContainerTLS(ray) != rayspec.TLSOwn
	})
	if len(c.around.Pods) == 0 {
		c.encrypted = rayspec.ClusterTLS(c.Spec) == rayspec.TLSOwn || meta.IsStatusConditionTrue(c.status.Conditions, v1alpha1.ConditionTLSActive)
	}
	c.auditIsolation()
	if !c.encrypted {
		c.found(Finding{Kind: NoTLS, Detail: "its pods talk without TLS, and its GCS and client ports ask for no certificate", Remedy: "restart it under a RayGuardPolicy with TLS"})
	}
	c.auditEntrances()
	c.auditHeadServices()
	for _, kind := range c.namespace.Hidden {
		c.found(Finding{Kind: NotChecked, Detail: "you may not list " + kind + ", and one of those could expose it", Remedy: "ask for the right to list " + kind})
	}
	for _, finding := range c.status.Findings {
		c.note(Finding{Kind: finding.Reason, Detail: finding.Message})
	}
}

func (c *cluster) auditEntrances() {
	ports := rayspec.PortsOf(c.Spec)
	dangerous := map[int32]string{ports.Dashboard: "dashboard", ports.Agent: "agent"}
	if !c.encrypted {
		dangerous[ports.GCS], dangerous[ports.Client] = "GCS", "client"
	}
	for _, entrance := range c.Entrances(c.around) {
		if name := dangerous[entrance.Port]; name != "" && entrance.External && !entrance.SignIn {
			words := strings.Fields(entrance.Name)
			c.found(Finding{
				Kind: Exposed, Object: strings.Join(words[len(words)-2:], "/"), Detail: fmt.Sprintf("the %s leads to Ray without sign-in (%s)", entrance.Name, name),
				Remedy: "delete it, and use the URL in kubectl get rayaccess",
			})
		}
	}
}

// auditHeadServices finds those from before the guard, and those that it does not cover. KubeRay dials them without looking at where they lead.
func (c *cluster) auditHeadServices() {
	heads := rayspec.HeadServices(&rayv1.RayCluster{ObjectMeta: c.Meta, Spec: *c.Spec})
	for _, service := range c.around.Services {
		f := Finding{Kind: Misdirects, Object: "Service/" + service.Name, Remedy: "delete it, and KubeRay makes its own again"}
		switch {
		case !slices.Contains(heads, service.Name):
		case service.Spec.Type == corev1.ServiceTypeExternalName:
			f.Detail = fmt.Sprintf("its head Service %s is an alias of %s, and so sends KubeRay's calls there", service.Name, service.Spec.ExternalName)
			c.found(f)
		case len(service.Spec.Selector) == 0:
			f.Detail = fmt.Sprintf("its head Service %s has no selector, so its EndpointSlices can send KubeRay's calls anywhere", service.Name)
			c.found(f)
		}
	}
}
