package migrate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/internal/shared/names"
)

func (m *migration) clean(ctx context.Context) error { return m.strip(ctx) }

// strip reads the cluster, and writes it back without what was injected.
func (m *migration) strip(ctx context.Context, options ...client.UpdateOption) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current := &unstructured.Unstructured{}
		current.SetGroupVersionKind(rayv1.GroupVersion.WithKind("RayCluster"))
		if err := m.client.Get(ctx, client.ObjectKeyFromObject(m.cluster), current); err != nil {
			return err
		}
		m.original = current.DeepCopy()
		injected, err := stripObject(current)
		m.injected = injected
		if err != nil || len(injected) == 0 {
			return err
		}
		m.changesSpec = !reflect.DeepEqual(m.original.Object["spec"], current.Object["spec"])
		if err := m.client.Update(ctx, current, options...); err != nil {
			return fmt.Errorf("%w (if that is CodeFlare's webhook, remove the CodeFlare operator first)", err)
		}
		again, err := stripObject(current)
		if err != nil || len(again) > 0 {
			return errors.Join(errors.New("CodeFlare's webhook puts it all back: remove the CodeFlare operator first"), err)
		}
		return nil
	})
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
		text = append(text, "---\n"...)
		text = append(text, document...)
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
	isReleased := func(ctx context.Context) (bool, error) {
		pods, err := podsThatHold(ctx, m.client, m.cluster, m.held)
		return pods == 0, err
	}
	if err := wait.PollUntilContextTimeout(ctx, time.Second, m.Timeout, true, isReleased); err != nil {
		return fmt.Errorf("waiting for the cluster's pods to end: %w", err)
	}
	return m.deleting(m.held)(ctx)
}

func (m *migration) suspend(ctx context.Context) error { return m.patchSuspend(ctx, `true`, `"true"`) }

func (m *migration) resume(ctx context.Context) error { return m.patchSuspend(ctx, `false`, `null`) }

// patchSuspend sets spec.suspend and names.AnnotationResume in one write. Both values are JSON.
func (m *migration) patchSuspend(ctx context.Context, suspend, resumeMark string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %s}}, "spec": {"suspend": %s}}`, names.AnnotationResume, resumeMark, suspend)
	return m.client.Patch(ctx, m.cluster.DeepCopy(), client.RawPatch(types.MergePatchType, patch))
}
