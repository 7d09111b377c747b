package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/doctor"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

type diagnosis struct {
	Namespace string `json:"namespace"`
	// Cluster is empty if there was none to test with.
	Cluster string          `json:"cluster,omitempty"`
	Checks  []doctor.Result `json:"checks"`
}

func (p *plugin) doctorCommand() *cobra.Command {
	var o connectOptions
	var silence time.Duration
	command := &cobra.Command{
		Use:   "doctor [NAME]",
		Short: "Test the installation, and the way from here to a cluster",
		Long: `Test the installation, and the way from this machine to a cluster. Without a NAME, it takes
one of the namespace's clusters, or else the home page.

It changes nothing, and runs no code on a cluster. It skips what you may not check.
The exit code is 3 if a check fails.`,
		Example:           "  kubectl rayguard doctor\n  kubectl rayguard doctor demo --silence 5m -o json",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeCluster,
		PreRun:            func(*cobra.Command, []string) { p.hidesWarnings = true }, // They would be about its dry runs.
		RunE: p.online(func(ctx context.Context, args []string) error {
			if silence < 0 || silence > proxyconfig.MaxSelfTestSilence {
				return usageError{fmt.Errorf("--silence is %s: use at most 1h", silence)}
			}
			access, err := p.clusterToTest(ctx, args)
			if err != nil {
				return err
			}
			d := &doctor.Doctor{Cluster: p.endpointCluster(access, o), Namespace: p.namespace, Silence: silence}
			return p.diagnose(ctx, d)
		}),
	}
	addDurationFlag(command, &silence, "silence", 0, "also test that a request may wait this long for its answer")
	o.addCAFlag(command)
	p.addOutputFlag(command)
	return command
}

// clusterToTest returns the cluster that is named, or one of the namespace's, preferably a ready one. It is nil if there is none.
func (p *plugin) clusterToTest(ctx context.Context, args []string) (*v1alpha1.RayAccess, error) {
	if len(args) > 0 {
		return p.access(ctx, args[0])
	}
	const maxCandidates = 50
	var found v1alpha1.RayAccessList
	_ = p.client.List(ctx, &found, client.InNamespace(p.namespace), client.Limit(maxCandidates)) // The checks say what is wrong.
	if len(found.Items) == 0 {
		return nil, nil
	}
	ready := slices.IndexFunc(found.Items, func(access v1alpha1.RayAccess) bool {
		return meta.IsStatusConditionTrue(access.Status.Conditions, v1alpha1.ConditionReady)
	})
	return &found.Items[max(ready, 0)], nil
}

func (p *plugin) diagnose(ctx context.Context, d *doctor.Doctor) error {
	found := diagnosis{Namespace: d.Namespace}
	if d.Access != nil {
		found.Cluster = d.Access.Name
	}
	d.Run(ctx, func(result doctor.Result) {
		found.Checks = append(found.Checks, result)
		if p.output != "" {
			return
		}
		p.print("%s  %-19s %s", strings.ToUpper(string(result.Verdict)), result.Check, result.Message)
		if result.Remedy != "" {
			p.print("%25s %s", "remedy:", result.Remedy)
		}
	})
	hasFailed := slices.ContainsFunc(found.Checks, func(result doctor.Result) bool { return result.Verdict == doctor.Fail })
	return cmp.Or(show(p, found, func() {}), attentionIf(hasFailed)) // As text, each result has been printed already.
}
