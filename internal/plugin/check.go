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
would break. Notes, on what may be intended, do not count.

For each cluster, it shows who reaches each port now and afterwards. In JSON that is reach, with name,
port, before, after and opened. A namespace that lacks the labels of the --policy is previewed as if it
had them, and is marked assumed.

It searches objects of every kind for callers, routes and Ray specs, including other namespaces and the
ConfigMaps that pods use. It lists each kind once, and names those that it does not know on standard
error.

It never reads Secrets, and cannot see inside images or notebooks. It misses a port that no container
declares and no Service targets. It cannot know where your router runs. So it assumes that a peer admits
the router if the peer is an address range, covers all namespaces, or has a word such as ingress in its
selectors.

Files may be YAML or JSON, in UTF-8 or UTF-16. It looks inside Lists, AppWrappers and OpenShift
Templates, whose parameters take their default values. A file may have 32 MiB, and its Lists may be
nested 20 deep.`,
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
