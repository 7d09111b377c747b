package codeflare

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// annotationResume marks a cluster that --restart suspended, so that a run after an interruption resumes it.
const annotationResume = "rayguard.io/resume-after-migration"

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

type migration struct {
	Options
	client  client.Client
	cluster *rayv1.RayCluster
	// original keeps the fields that our types lack.
	original *unstructured.Unstructured
	leftovers
}

// NewPlan looks at the cluster and changes nothing.
func NewPlan(ctx context.Context, c client.Client, access *v1alpha1.RayAccess, options Options) (*Plan, error) {
	isolation := meta.FindStatusCondition(access.Status.Conditions, v1alpha1.ConditionNetworkIsolated)
	if isolation == nil || (isolation.Status != metav1.ConditionTrue && isolation.Reason != v1alpha1.ReasonHostNetwork) { // CodeFlare cannot isolate those either.
		return nil, fmt.Errorf("rayguard has not isolated %s, so it would be left open; see kubectl rayguard status %[1]s -n %s", access.Name, access.Namespace)
	}
	m := &migration{Options: options, client: c, cluster: &rayv1.RayCluster{}}
	err := c.Get(ctx, client.ObjectKeyFromObject(access), m.cluster)
	if err == nil {
		m.leftovers, err = findLeftovers(ctx, c, m.cluster)
	}
	if err != nil {
		return nil, err
	}
	injected, stripErr := m.strip(ctx, client.DryRunAll)
	pods, podsErr := podsThatHold(ctx, c, m.cluster, m.held)
	if err := errors.Join(stripErr, podsErr); err != nil {
		return nil, err
	}
	return m.plan(injected, pods)
}

func (m *migration) plan(injected []string, pods int) (*Plan, error) {
	plan := &Plan{Steps: []Step{}}
	add := func(needed bool, title string, items []string, do func(context.Context) error) {
		if needed {
			plan.Steps = append(plan.Steps, Step{title, items, do})
		}
	}
	resuming, suspended := m.cluster.Annotations[annotationResume] != "", rayspec.Suspended(&m.cluster.Spec)
	suspending := m.Restart && pods > 0 && !suspended
	if suspending && (metav1.GetControllerOf(m.cluster) != nil || m.cluster.Labels["kueue.x-k8s.io/queue-name"] != "") {
		return nil, errors.New("an owner or a queue decides when this cluster runs, so --restart cannot: run without it, and again once the pods are new")
	}
	finishing := pods == 0 || suspending || suspended

	add(len(injected) > 0, "Save the original, without its Secrets, to "+m.Backup, nil, m.save)
	add(len(m.free) > 0, "Delete what rayguard replaces. The URLs change.", describeAll(m.free), m.deleting(m.free))
	add(len(injected) > 0, "Remove from the RayCluster:", injected, func(ctx context.Context) error {
		_, err := m.strip(ctx)
		return err
	})
	add(suspending, "Suspend the cluster. This ends its running jobs.", nil, m.setting(`true`, `"true"`))
	add(finishing && len(m.held) > 0, "Once no pod uses them, delete:", describeAll(m.held), m.deleteHeld)
	add(suspending || resuming, "Resume the cluster.", nil, m.setting(`false`, `null`))

	if !finishing {
		plan.Waiting = describeAll(m.held)
		plan.Notes = append(plan.Notes, "Running pods carry on, but no new worker can join them, and ray:// is closed. Run this again with --restart when the work allows.")
	}
	if strategy := m.cluster.Spec.UpgradeStrategy; len(injected) > 0 && pods > 0 && strategy != nil && strategy.Type != nil && *strategy.Type == rayv1.RayClusterRecreate {
		plan.Notes = append(plan.Notes, "The cluster's upgradeStrategy is Recreate, so KubeRay replaces its pods as soon as the spec changes.")
	}
	if m.bindingsHidden && len(m.held) > 0 {
		plan.Notes = append(plan.Notes, fmt.Sprintf(
			"You may not list every kind of binding, so some may be left. To remove them, an admin runs: kubectl rayguard migrate %s -n %s --yes", m.cluster.Name, m.cluster.Namespace))
	}
	return plan, nil
}

func describeAll(objects []client.Object) []string {
	var described []string
	for _, obj := range objects {
		described = append(described, describe(obj))
	}
	slices.Sort(described)
	return described
}

// strip reads the cluster, and writes it back without what was injected, which it returns.
func (m *migration) strip(ctx context.Context, options ...client.UpdateOption) (injected []string, err error) {
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current := &unstructured.Unstructured{}
		current.SetGroupVersionKind(rayv1.GroupVersion.WithKind("RayCluster"))
		if err := m.client.Get(ctx, client.ObjectKeyFromObject(m.cluster), current); err != nil {
			return err
		}
		m.original = current.DeepCopy()
		if injected, err = stripObject(current); err != nil || len(injected) == 0 {
			return err
		}
		if err := m.client.Update(ctx, current, options...); err != nil {
			return fmt.Errorf("%w (if that is CodeFlare's webhook, remove the CodeFlare operator first)", err)
		}
		if again, err := stripObject(current); err != nil || len(again) > 0 {
			return errors.Join(errors.New("CodeFlare's webhook puts it all back: remove the CodeFlare operator first"), err)
		}
		return nil
	})
	return injected, err
}

func stripObject(cluster *unstructured.Unstructured) ([]string, error) {
	text, err := cluster.MarshalJSON()
	if err != nil {
		return nil, err
	}
	text, removed, err := Strip(text)
	if err != nil {
		return nil, err
	}
	return removed, cluster.UnmarshalJSON(text)
}

// save keeps the file of an interrupted run, which has more in it than this run can see.
func (m *migration) save(context.Context) error {
	if existing, err := os.ReadFile(m.Backup); err == nil {
		if bytes.Contains(existing, []byte(m.cluster.UID)) {
			return nil
		}
		return fmt.Errorf("%s exists and is not about this cluster: choose another --backup", m.Backup)
	}
	var text []byte
	for _, obj := range slices.Concat([]client.Object{m.original}, m.free, m.held) {
		if _, isSecret := obj.(*corev1.Secret); isSecret {
			continue
		}
		gvk, gvkErr := apiutil.GVKForObject(obj, m.client.Scheme())
		obj.GetObjectKind().SetGroupVersionKind(gvk)
		obj.SetManagedFields(nil)
		document, err := yaml.Marshal(obj)
		if err := errors.Join(gvkErr, err); err != nil {
			return err
		}
		text = append(append(text, "---\n"...), document...)
	}
	if err := os.WriteFile(m.Backup+".partial", text, 0o600); err != nil {
		return err
	}
	return os.Rename(m.Backup+".partial", m.Backup)
}

func (m *migration) deleting(objects []client.Object) func(context.Context) error {
	return func(ctx context.Context) error {
		for _, obj := range objects {
			if err := m.client.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
		return nil
	}
}

// deleteHeld looks again, since KubeRay may have started a pod after the plan was made.
func (m *migration) deleteHeld(ctx context.Context) error {
	if err := wait.PollUntilContextTimeout(ctx, time.Second, m.Timeout, true, func(ctx context.Context) (bool, error) {
		pods, err := podsThatHold(ctx, m.client, m.cluster, m.held)
		return pods == 0, err
	}); err != nil {
		return fmt.Errorf("waiting for the cluster's pods to end: %w", err)
	}
	return m.deleting(m.held)(ctx)
}

func (m *migration) setting(suspend, resumeMark string) func(context.Context) error {
	return func(ctx context.Context) error {
		patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}, "spec": {"suspend": %s}}`, annotationResume, resumeMark, suspend)
		return m.client.Patch(ctx, m.cluster.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	}
}
