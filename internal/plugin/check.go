package plugin

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/preview"
)

// assumedPolicy can be no real policy's name.
const assumedPolicy = "(assumed, with all defaults)"

type checkOptions struct {
	files      []string
	policyFile string
}

func (o checkOptions) validate(args []string, allNamespaces bool) error {
	scopes := len(args)
	if len(o.files) > 0 {
		scopes++
	}
	if allNamespaces {
		scopes++
	}
	if scopes > 1 {
		return errors.New("give one NAME, or -A, or -f FILE")
	}
	return nil
}

// checkResult is what check reports on one Ray object.
type checkResult struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Policy is empty where none selects the namespace.
	Policy string `json:"policy,omitempty"`
	// Assumed is set if the policy selects the namespace only once that has more labels.
	Assumed bool `json:"assumed,omitempty"`
	preview.Result
}

func (c checkResult) count(severity preview.Severity) (count int) {
	for _, finding := range c.Findings {
		if finding.Severity == severity {
			count++
		}
	}
	return count
}

func (p *plugin) checkCommand() *cobra.Command {
	var o checkOptions
	command := &cobra.Command{
		Use:   "check [NAME | -A | -f FILE]",
		Short: "Show what a policy would refuse or block, and how to fix it",
		Long: `Show what a policy would refuse, block or open, and how to fix it. It changes nothing,
and works before rayguard is installed. With -f it needs no cluster.

The policy comes from --policy, or else from the files or the cluster. If there is
none, a policy with all defaults is assumed. It exits with 3 if something
would break. Notes, on what may be intended, do not count.`,
		Example: `  kubectl rayguard check -A --policy policy.yaml
  kubectl rayguard check rayservice/model
  kubectl rayguard check -f manifests/ -o json`,
		Args:              func(_ *cobra.Command, args []string) error { return o.validate(args, p.allNamespaces) },
		ValidArgsFunction: p.completeCluster,
		RunE:              func(command *cobra.Command, args []string) error { return p.check(command.Context(), o, args) },
	}
	command.Flags().StringArrayVarP(&o.files, "filename", "f", nil,
		"a manifest in YAML or JSON, a folder of them, or - for standard input; may be repeated")
	command.Flags().StringVar(&o.policyFile, "policy", "", "a file with the RayGuardPolicies to try")
	p.addAllNamespacesFlag(command, "check every namespace")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) check(ctx context.Context, o checkOptions, args []string) error {
	// Most of the memory is a survey that is kept to the end, so collect garbage before the heap has doubled.
	previousGCPercent := debug.SetGCPercent(40)
	defer debug.SetGCPercent(previousGCPercent)

	tried, err := p.policiesToTry(o.policyFile)
	if err != nil {
		return err
	}
	found, facts, err := p.surveyFor(ctx, o, args)
	if err != nil {
		return err
	}
	p.noteNotUnderstood(found)

	trial := trial{policies: tried, isNew: tried != nil}
	if !trial.isNew {
		trial.policies = found.Policies
	}
	if len(trial.policies) == 0 {
		p.note("There is no RayGuardPolicy that you can read, so this shows one with all defaults. Give another with --policy.")
		trial.policies = []v1alpha1.RayGuardPolicy{{ObjectMeta: metav1.ObjectMeta{Name: assumedPolicy}}}
	}
	results, err := trial.run(found, facts)
	if err != nil {
		return err
	}
	p.noteAssumed(results)

	breaks := slices.ContainsFunc(results, func(c checkResult) bool { return c.count(preview.Breaks) > 0 })
	return cmp.Or(show(p, results, func() { p.printChecked(results) }), attentionIf(breaks))
}
