package plugin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

type clusterStatus struct {
	Namespace                string `json:"namespace"`
	Name                     string `json:"name"`
	Ready                    bool   `json:"ready"`
	v1alpha1.RayAccessStatus `json:",inline"`
	// EndedJob is set if the name was that of a RayJob which has ended.
	EndedJob *runRow `json:"endedJob,omitempty"`
}

type statusOptions struct {
	wait    bool
	timeout time.Duration
}

func (p *plugin) statusCommand() *cobra.Command {
	var o statusOptions
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show URLs, what is protected, and how to fix what is not",
		Example: `  kubectl rayguard status
  kubectl rayguard status rayjob/train --wait
  kubectl rayguard status -A -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE:              p.online(func(ctx context.Context, args []string) error { return p.status(ctx, o, args) }),
	}
	p.addAllNamespacesFlag(command, "show the clusters of every namespace")
	command.Flags().BoolVar(&o.wait, "wait", false, "wait until all that is shown is ready")
	addDurationFlag(command, &o.timeout, "timeout", 10*time.Minute, "how long --wait waits")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) status(ctx context.Context, o statusOptions, args []string) error {
	if p.allNamespaces && len(args) > 0 {
		return usageError{errors.New("a NAME needs its namespace: use -n in place of -A")}
	}
	statuses, err := p.statuses(ctx, args)
	deadline := time.Now().Add(o.timeout)
	for o.wait && time.Now().Before(deadline) && ctx.Err() == nil && isPending(statuses, err) {
		time.Sleep(time.Second)
		statuses, err = p.statuses(ctx, args)
	}
	if err != nil {
		return err
	}
	return cmp.Or(show(p, statuses, func() { p.printStatuses(statuses) }), attentionIf(!allReady(statuses)))
}

// isPending reports whether waiting can help: a cluster does not exist yet, or is not ready yet.
func isPending(statuses []clusterStatus, err error) bool {
	if err != nil {
		return errors.Is(err, connector.ErrNoCluster)
	}
	return !allReady(statuses) && statuses[0].EndedJob == nil
}

func allReady(statuses []clusterStatus) bool {
	return !slices.ContainsFunc(statuses, func(s clusterStatus) bool {
		if s.EndedJob != nil {
			return s.EndedJob.Outcome != v1alpha1.OutcomeSucceeded
		}
		return !s.Ready
	})
}

// statuses adds how a RayJob has ended to the status of its cluster, if that is still there.
func (p *plugin) statuses(ctx context.Context, args []string) ([]clusterStatus, error) {
	statuses, err := p.clusterStatuses(ctx, args)
	if len(args) == 0 {
		return statuses, err
	}
	switch ended := p.endOf(ctx, args[0]); {
	case ended == nil:
		return statuses, err
	case len(statuses) == 0:
		return []clusterStatus{{Namespace: ended.Namespace, Name: ended.Spec.Cluster, EndedJob: rowOf(ended)}}, nil
	default:
		statuses[0].EndedJob = rowOf(ended)
		return statuses, nil
	}
}

// clusterStatuses makes do with RayAccess objects for a user who may not list RayClusters.
func (p *plugin) clusterStatuses(ctx context.Context, args []string) ([]clusterStatus, error) {
	scope := []client.ListOption{client.InNamespace(p.namespace)}
	var named resolved
	if len(args) > 0 {
		var err error
		named, err = p.resolve(ctx, args[0])
		if err != nil {
			return nil, err
		}
		scope = append(scope, client.MatchingFields{metav1.ObjectNameField: named.Name})
	}
	var accesses v1alpha1.RayAccessList
	var clusters metav1.PartialObjectMetadataList // Only their names count.
	clusters.SetGroupVersionKind(rayv1.GroupVersion.WithKind("RayClusterList"))
	var accessErr error
	var listing sync.WaitGroup
	listing.Go(func() { accessErr = p.client.List(ctx, &accesses, scope...) })
	clusterErr := p.client.List(ctx, &clusters, scope...)
	listing.Wait()
	if accessErr != nil && !isAbsent(accessErr) {
		if p.namespace != "" {
			accessErr = p.withRemedy(ctx, cmp.Or(named.target, names.Target{Namespace: p.namespace, Resource: names.RayClusters, Name: "NAME"}), accessErr)
		}
		return nil, accessErr
	}
	if clusterErr != nil && !isAbsent(clusterErr) && !apierrors.IsForbidden(clusterErr) {
		return nil, clusterErr
	}
	statuses := mergeStatuses(clusters.Items, accesses.Items, uncoveredAdvice(accessErr))
	if len(statuses) == 0 && len(args) > 0 {
		return nil, named.notFoundError()
	}
	return statuses, nil
}

// mergeStatuses returns a sorted status for each cluster. One on which the operator has not reported gets advice as its message.
func mergeStatuses(clusters []metav1.PartialObjectMetadata, accesses []v1alpha1.RayAccess, advice string) []clusterStatus {
	found := map[client.ObjectKey]clusterStatus{}
	for _, cluster := range clusters {
		found[client.ObjectKeyFromObject(&cluster)] = clusterStatus{
			Namespace: cluster.Namespace,
			Name:      cluster.Name,
			RayAccessStatus: v1alpha1.RayAccessStatus{
				Conditions: []metav1.Condition{{
					Type:    v1alpha1.ConditionReady,
					Status:  metav1.ConditionFalse,
					Reason:  v1alpha1.ReasonNoPolicy,
					Message: advice,
				}},
			},
		}
	}
	for _, access := range accesses {
		if len(access.Status.Conditions) > 0 {
			found[client.ObjectKeyFromObject(&access)] = clusterStatus{
				Namespace:       access.Namespace,
				Name:            access.Name,
				Ready:           meta.IsStatusConditionTrue(access.Status.Conditions, v1alpha1.ConditionReady),
				RayAccessStatus: access.Status,
			}
		}
	}
	statuses := slices.AppendSeq([]clusterStatus{}, maps.Values(found))
	slices.SortFunc(statuses, func(a, b clusterStatus) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return statuses
}

func (p *plugin) printStatuses(statuses []clusterStatus) {
	if len(statuses) == 0 {
		p.note("There is no RayCluster in %s.", cmp.Or(p.namespace, "any namespace"))
	}
	for i, s := range statuses {
		if i > 0 {
			p.print("")
		}
		if s.EndedJob != nil {
			p.printEnd(s.EndedJob)
		}
		if len(s.Conditions) == 0 {
			continue
		}
		ready := ptr.Deref(meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReady), metav1.Condition{})
		p.print("%s/%s: %s", s.Namespace, s.Name, ready.Message)
		p.printField("Dashboard", s.DashboardURL)
		p.printField("Stable address", s.StableURL)
		for _, app := range s.Apps {
			p.printField("App "+app.Name, app.URL)
		}
		p.printField("Inside the cluster", s.InternalURL)
		p.printField("Ray Client", s.ClientURL)
		p.printField("Policy", s.Policy)
		p.printConditions(s.Conditions, ready.Message)
		for _, setting := range s.WeakerSettings {
			p.print("  %-19s %s: %s", "Weaker setting", setting.Field, setting.Message)
		}
		for _, finding := range s.Findings {
			p.print("  %-19s %s\n      %s", "Finding", finding.Reason, finding.Message)
		}
	}
}

// printField prints nothing for an empty value.
func (p *plugin) printField(label, value string) {
	if value != "" {
		p.print("  %-19s %s", label, value)
	}
}

// printConditions prints a message only once, since several conditions may share it.
func (p *plugin) printConditions(conditions []metav1.Condition, printed string) {
	explained := map[string]bool{printed: true}
	for _, condition := range conditions {
		if condition.Type == v1alpha1.ConditionClientAvailable && condition.Reason == v1alpha1.ReasonDisabled { // The default, under which ray:// works.
			continue
		}
		if condition.Status == metav1.ConditionTrue && condition.Reason != v1alpha1.ReasonRestartRequired {
			p.print("  %-19s %s", condition.Type, condition.Status)
			continue
		}
		p.print("  %-19s %s (%s)", condition.Type, condition.Status, condition.Reason)
		if !explained[condition.Message] {
			explained[condition.Message] = true
			p.print("      %s", condition.Message)
		}
	}
}
