package audit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/protect/encryption"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// cluster is one Ray cluster under audit.
type cluster struct {
	rayspec.Cluster
	around     preview.Surroundings
	hidden     []string
	encryption encryption.State
	// deleted is set if only its pods are left.
	deleted bool
	report  *Report
}

func newCluster(found *survey.Survey, subject survey.Subject, report *Report) *cluster {
	around := found.Around(subject)
	c := &cluster{
		Cluster: subject.Cluster(around.Pods),
		around:  around,
		hidden:  found.Namespaces[subject.Meta.Namespace].Hidden,
		report:  report,
	}
	if len(c.Pods) == 0 { // Then those that are ending are all that there is to judge.
		c.Pods = c.Ending
		c.Ending = nil
	}
	// The user may not be able to read policies, so the status has to say whether the next pods get certificates.
	reported := ptr.Deref(meta.FindStatusCondition(around.Status.Conditions, v1alpha1.ConditionTLSActive), metav1.Condition{})
	offered := reported.Status == metav1.ConditionTrue || reported.Reason == v1alpha1.ReasonTLSUntested
	c.encryption = encryption.Decide(encryption.Offer{Policy: offered, Webhooks: true}, c.Cluster, around.Status)
	return c
}

func (c *cluster) encrypted() bool { return c.encryption.Verdict >= encryption.Untested }

// add skips a finding that this cluster already has. A cluster's findings are at the end of the list.
func (c *cluster) add(list *[]Finding, f Finding) {
	f.Namespace = c.Ray.Namespace
	f.Cluster = c.Ray.Name
	for _, earlier := range slices.Backward(*list) {
		if earlier == f {
			return
		}
		if earlier.Cluster != f.Cluster {
			break
		}
	}
	*list = append(*list, f)
}

func (c *cluster) addFinding(f Finding) { c.add(&c.report.Findings, f) }
func (c *cluster) addNote(f Finding)    { c.add(&c.report.Notes, f) }

func (c *cluster) audit() {
	c.auditIsolation()
	switch {
	case !c.encrypted():
		c.addFinding(Finding{
			Kind:   NoTLS,
			Detail: "its pods talk without TLS, and its GCS and client ports ask for no certificate",
			Remedy: "restart it under a RayGuardPolicy with TLS",
		})
	case c.encryption.Verdict == encryption.Untested && c.Pods.Head() != nil && !c.deleted:
		c.addNote(Finding{
			Kind:   TLSUntested,
			Detail: "its head runs a command of its own, and no test has shown yet that it demands a certificate",
		})
	}
	c.auditEntrances()
	c.auditHeadServices()
	for _, kind := range c.hidden {
		if kind == "Route" || kind == "HTTPRoute" {
			c.addNote(Finding{
				Kind:   NotChecked,
				Detail: "you may not list " + kind + "s, one of which could expose it wherever a NetworkPolicy admits its router",
				Remedy: "ask for the right to list " + kind + "s",
			})
		}
	}
	for _, finding := range c.around.Status.Findings {
		c.addNote(Finding{Kind: finding.Reason, Detail: finding.Message})
	}
}

func (c *cluster) auditEntrances() {
	ports := c.Ports
	dangerous := map[int32]string{ports.Dashboard: "dashboard", ports.Agent: "agent"}
	if !c.encrypted() {
		dangerous[ports.GCS] = "GCS"
		dangerous[ports.Client] = "client"
	}
	for _, entrance := range preview.Entrances(c.Cluster, c.around) {
		if name := dangerous[entrance.Port]; name != "" && entrance.External && !entrance.SignIn {
			c.addFinding(Finding{
				Kind:   Exposed,
				Object: entrance.Kind + "/" + entrance.Name,
				Detail: fmt.Sprintf("the %s leads to Ray without sign-in (%s)", entrance, name),
				Remedy: "move its callers to the URL in kubectl get rayaccess, and then " + entrance.Removal,
			})
		}
	}
}

// auditHeadServices finds head Services that lead elsewhere. KubeRay dials them without checking,
// and the admission guard misses those that are older than it, or that it does not cover.
func (c *cluster) auditHeadServices() {
	heads := rayspec.HeadServices(c.Ray)
	for _, service := range c.around.Services {
		if !slices.Contains(heads, service.Name) {
			continue
		}
		f := Finding{Kind: Misdirects, Object: "Service/" + service.Name, Remedy: "delete it, and KubeRay makes its own again"}
		switch {
		case service.Spec.Type == corev1.ServiceTypeExternalName:
			f.Detail = fmt.Sprintf("its head Service %s is an alias of %s, and so sends KubeRay's calls there",
				service.Name, service.Spec.ExternalName)
			c.addFinding(f)
		case len(service.Spec.Selector) == 0:
			f.Detail = fmt.Sprintf("its head Service %s has no selector, so its EndpointSlices can send KubeRay's calls anywhere", service.Name)
			c.addFinding(f)
		}
	}
}
