package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Options are the user's choices.
type Options struct {
	Restart bool
	Timeout time.Duration
	Backup  string
}

// Step is one change. Doing it twice does no harm.
type Step struct {
	Title string                      `json:"title"`
	Items []string                    `json:"items,omitempty"`
	Do    func(context.Context) error `json:"-"`
}

// Plan is what is left to do for a live cluster.
type Plan struct {
	Steps []Step `json:"steps"`
	// Waiting lists the objects that running pods still use.
	Waiting []string `json:"waiting,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

func (p *Plan) addIf(needed bool, title string, items []string, do func(context.Context) error) {
	if needed {
		p.Steps = append(p.Steps, Step{Title: title, Items: items, Do: do})
	}
}

type migration struct {
	Options
	client  client.Client
	cluster *rayv1.RayCluster
	// original keeps the fields that our types lack.
	original    *unstructured.Unstructured
	injected    []string
	changesSpec bool
	leftovers
}

// NewPlan looks at the cluster and changes nothing.
func NewPlan(ctx context.Context, c client.Client, cluster *rayv1.RayCluster, options Options) (*Plan, error) {
	found, err := findLeftovers(ctx, c, cluster)
	if err != nil {
		return nil, err
	}
	m := &migration{Options: options, client: c, cluster: cluster, leftovers: found}
	pods, podsErr := podsThatHold(ctx, c, cluster, m.held)
	if err := errors.Join(podsErr, m.strip(ctx, client.DryRunAll)); err != nil {
		return nil, err
	}
	plan := &Plan{Steps: []Step{}}
	plan.addIf(len(m.injected) > 0, "Save the original, without its Secrets, to "+m.Backup, nil, m.save)
	if cluster.DeletionTimestamp != nil {
		m.planRelease(plan)
		return plan, nil
	}
	if err := m.obstacle(pods > 0); err != nil {
		return nil, err
	}
	m.planHandover(plan, pods > 0)
	return plan, nil
}

// queued is false for a cluster with a parent, since Kueue then watches that.
func (m *migration) queued() bool {
	return m.cluster.Labels["kueue.x-k8s.io/queue-name"] != "" && metav1.GetControllerOf(m.cluster) == nil
}

// obstacle says why a migration would do harm that the user has not asked for.
func (m *migration) obstacle(running bool) error {
	spec := &m.cluster.Spec
	running = running && !rayspec.Suspended(spec)
	recreates := spec.UpgradeStrategy != nil && ptr.Deref(spec.UpgradeStrategy.Type, "") == rayv1.RayClusterRecreate
	switch {
	case m.roleBindingsHidden && rayspec.Autoscales(spec) && (m.changesSpec || len(m.held) > 0):
		return errors.New("the autoscaler's RoleBinding must be replaced, and you may not list RoleBindings: ask an admin of the namespace to run this")
	case running && m.Restart && metav1.GetControllerOf(m.cluster) != nil && !recreates:
		return errors.New("its owner decides when this cluster runs, so --restart cannot: run without it, and again once the pods are new")
	case running && !m.Restart && m.changesSpec && m.queued():
		return errors.New("when a cluster's pod templates change, Kueue stops it and queues it again: add --restart when its jobs may end")
	case running && !m.Restart && m.changesSpec && recreates:
		return errors.New("its upgradeStrategy is Recreate, so KubeRay would replace its pods at once: add --restart when its jobs may end")
	default:
		return nil
	}
}

func (m *migration) planHandover(plan *Plan, running bool) {
	resuming := m.cluster.Annotations[names.AnnotationResume] != ""
	suspended := rayspec.Suspended(&m.cluster.Spec)
	suspending := m.Restart && running && !suspended && !m.queued() && metav1.GetControllerOf(m.cluster) == nil
	finishing := !running || m.Restart || suspended

	plan.addIf(len(m.free) > 0, "Delete what rayguard replaces. The URLs change.", describeAll(m.free), m.deleting(m.free))
	plan.addIf(len(m.injected) > 0, "Remove from the RayCluster:", m.injected, m.clean)
	plan.addIf(suspending, "Suspend the cluster. This ends its running jobs.", nil, m.suspend)
	plan.addIf(finishing && len(m.held) > 0, "Once no pod uses them, delete:", describeAll(m.held), m.deleteHeld)
	plan.addIf(suspending || resuming, "Resume the cluster.", nil, m.resume)

	if !finishing {
		plan.Waiting = describeAll(m.held)
		plan.Notes = append(plan.Notes,
			"Running pods carry on, but no new worker can join them, and ray:// is closed. Run this again with --restart when the work allows.")
	}
	if running && m.changesSpec && m.queued() {
		plan.Notes = append(plan.Notes, "Kueue stops the cluster when it changes, which ends its running jobs, and starts it when there is quota.")
	}
	if m.bindingsHidden && len(m.held) > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf("You may not list every kind of binding, so some may be left. "+
			"To remove them, an admin runs: kubectl rayguard migrate %s -n %s --yes", m.cluster.Name, m.cluster.Namespace))
	}
}

// planRelease is for a cluster whose deletion waits on CodeFlare's finalizer. Garbage collection takes all that is in its namespace.
func (m *migration) planRelease(plan *Plan) {
	outside := slices.DeleteFunc(slices.Clone(m.held), func(obj client.Object) bool { return obj.GetNamespace() != "" })
	plan.addIf(len(outside) > 0, "Delete what would outlast the cluster:", describeAll(outside), m.deleting(outside))
	plan.addIf(len(m.injected) > 0, "Let its deletion go on. Remove from the RayCluster:", m.injected, m.clean)
	if m.bindingsHidden && len(m.injected) > 0 {
		plan.Notes = append(plan.Notes, "You may not list ClusterRoleBindings, so CodeFlare's stays until an admin deletes it.")
	}
}

func describeAll(objects []client.Object) []string {
	var described []string
	for _, obj := range objects {
		described = append(described, describe(obj))
	}
	slices.Sort(described)
	return described
}
