package plugin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/platform"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/policy"
)

type checkOptions struct {
	files         []string
	policyFile    string
	allNamespaces bool
}

type checked struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Policy is empty where none selects the namespace.
	Policy   string            `json:"policy,omitempty"`
	Findings []preview.Finding `json:"findings"`
}

func (p *plugin) checkCommand() *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check [NAME | -A | -f FILE]",
		Short: "Show what a policy would refuse or block, and how to fix it",
		Long: `Show what a policy would refuse or block, and how to fix it. It changes nothing,
and works before rayguard is installed. With -f it needs no cluster.

The policy comes from --policy, or else from the files or the cluster. If there is
none, a policy with all defaults is assumed. It exits with 3 if it finds anything.`,
		Example: `  kubectl rayguard check -A --policy policy.yaml
  kubectl rayguard check rayservice/model
  kubectl rayguard check -f manifests/ -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args)+min(len(o.files), 1) > 1 || (o.allNamespaces && len(args)+len(o.files) > 0) {
				return errors.New("give one NAME, or -A, or -f FILE")
			}
			return nil
		},
		ValidArgsFunction: p.completeCluster,
		RunE:              func(command *cobra.Command, args []string) error { return p.check(command.Context(), o, args) },
	}
	command.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "a manifest in YAML or JSON, a folder of them, or - for standard input; may be repeated")
	command.Flags().StringVar(&o.policyFile, "policy", "", "a file with the RayGuardPolicies to try")
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "check every namespace")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) check(ctx context.Context, o checkOptions, args []string) error {
	var chosen []v1alpha1.RayGuardPolicy
	if o.policyFile != "" {
		file, err := p.surveyFiles(o.policyFile)
		if err != nil {
			return err
		}
		if chosen = file.Policies; len(chosen) == 0 {
			return fmt.Errorf("%s holds no RayGuardPolicy: give --policy a file like config/samples/policy.yaml", o.policyFile)
		}
	}
	var found *survey.Survey
	// Files do not say where they will be applied, and this way the exposure Auto finds no fault with them.
	facts := platform.Facts{APIs: platform.APIs{Routes: true, HTTPRoutes: true, TLSRoutes: true, BackendTLSPolicies: true}, IngressDomain: "example"}
	var err error
	if len(o.files) == 0 {
		found, facts, err = p.surveyCluster(ctx, o.allNamespaces, args)
	} else if found, err = p.surveyFiles(o.files...); err == nil && len(found.Subjects) == 0 {
		err = errors.New("the files hold no RayCluster, RayJob, RayService or RayCronJob: give the Ray manifests too, since other objects are checked against them")
	}
	if err != nil {
		return err
	}
	if chosen == nil {
		chosen = found.Policies
	}
	if len(chosen) == 0 {
		p.note("There is no RayGuardPolicy that you can read, so this shows one with all defaults. Give another with --policy.")
		chosen = []v1alpha1.RayGuardPolicy{{ObjectMeta: metav1.ObjectMeta{Name: "default"}}}
	}
	results, err := p.preview(found, chosen, facts)
	if err == nil {
		err = show(p, results, func() { p.printChecked(results) })
	}
	if err == nil && slices.ContainsFunc(results, func(c checked) bool { return len(c.Findings) > 0 }) {
		return exitAttention
	}
	return err
}

func (p *plugin) preview(found *survey.Survey, policies []v1alpha1.RayGuardPolicy, facts platform.Facts) ([]checked, error) {
	resolved := map[string]*policy.Settings{}
	for i := range policies {
		settings := policy.Resolve(&policies[i], facts)
		if faults := settings.Faults.All(); len(faults) > 0 {
			return nil, fmt.Errorf("correct the RayGuardPolicy %s first: %w", settings.Name, faults.ToAggregate())
		}
		resolved[settings.Name] = settings
	}
	results, assumed := []checked{}, map[string]bool{}
	for _, subject := range found.Subjects {
		around := found.Around(subject)
		result := checked{Kind: subject.Kind, Namespace: subject.Meta.Namespace, Name: subject.Meta.Name, Findings: []preview.Finding{}}
		winner, _ := policy.Select(policies, labels.Merge(around.Namespace.Labels, labels.Set{corev1.LabelMetadataName: result.Namespace}))
		if winner == nil && found.Namespaces[result.Namespace].Meta == nil { // It may have the labels, and a quiet result would mislead.
			if winner = firstByLabels(policies); winner != nil && !assumed[result.Namespace] {
				assumed[result.Namespace] = true
				p.note("The labels of the namespace %s are not known, so this assumes that the policy %s selects it.", result.Namespace, winner.Name)
			}
		}
		var settings *policy.Settings
		if winner != nil {
			result.Policy, settings = winner.Name, resolved[winner.Name]
		}
		result.Findings = append(result.Findings, preview.Of(subject, settings, around)...)
		results = append(results, result)
	}
	return results, nil
}

// firstByLabels returns the policy of the highest priority among those that select by more than a namespace's name.
func firstByLabels(policies []v1alpha1.RayGuardPolicy) (first *v1alpha1.RayGuardPolicy) {
	for i, candidate := range policies {
		selector, err := metav1.LabelSelectorAsSelector(&candidate.Spec.NamespaceSelector)
		if err != nil {
			continue
		}
		requirements, _ := selector.Requirements()
		byLabels := slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName })
		if byLabels && (first == nil || candidate.Spec.Priority > first.Spec.Priority) {
			first = &policies[i]
		}
	}
	return first
}

func (p *plugin) printChecked(results []checked) {
	count := 0
	for _, result := range results {
		name := fmt.Sprintf("%s %s/%s", result.Kind, result.Namespace, result.Name)
		switch count += len(result.Findings); {
		case result.Policy == "":
			p.print("%s: no policy selects its namespace", name)
		case len(result.Findings) == 0:
			p.print("%s: no findings under the policy %s", name, result.Policy)
		default:
			p.print("%s, under the policy %s:", name, result.Policy)
		}
		for _, f := range result.Findings {
			if p.print("  %s: %s", f.Reason, f.Message); f.Field != "" {
				p.print("      at %s", f.Field)
			}
		}
	}
	p.print("%d findings in %d Ray objects.", count, len(results))
}
