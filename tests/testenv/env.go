// Package testenv gives a test a namespace with a policy of its own, and ways to wait on what happens there.
package testenv

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/harness"
)

// Env is one test's namespace. Its methods end the test on any error.
type Env struct {
	T         testing.TB
	Client    client.Client
	Namespace string
	// Patience is how long a wait may take.
	Patience time.Duration
}

var (
	serial     atomic.Int32
	notInNames = regexp.MustCompile(`[^a-z0-9]+`)
)

// New makes a namespace that is named after the test.
func New(t testing.TB, c client.Client) *Env {
	t.Helper()
	name := notInNames.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	return Named(t, c, fmt.Sprintf("%s-%d-%d", name[:min(len(name), 20)], time.Now().Unix()%1000, serial.Add(1)))
}

// Named makes the namespace of this name.
func Named(t testing.TB, c client.Client, namespace string) *Env {
	t.Helper()
	s := &Env{T: t, Client: c, Namespace: namespace, Patience: time.Minute}
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	return s
}

// Ctx outlives the test, so that clean-ups can use it.
func (s *Env) Ctx() context.Context { return context.WithoutCancel(s.T.Context()) }

// Must ends the test on an error.
func (s *Env) Must(err error) {
	s.T.Helper()
	assert.NilError(s.T, err)
}

// Create creates objects, and deletes them when the test ends.
func (s *Env) Create(objects ...client.Object) {
	s.T.Helper()
	for _, obj := range objects {
		s.Must(s.Client.Create(s.Ctx(), obj))
		created := obj.DeepCopyObject().(client.Object)
		s.T.Cleanup(func() {
			_ = s.Client.Delete(s.Ctx(), created, client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
		})
	}
}

// Delete deletes an object at once.
func (s *Env) Delete(obj client.Object) {
	s.T.Helper()
	s.Must(s.Client.Delete(s.Ctx(), obj, client.GracePeriodSeconds(0)))
}

// Edit changes an object.
func (s *Env) Edit(obj client.Object, change func()) {
	s.T.Helper()
	s.Must(harness.Edit(s.Ctx(), s.Client, obj, change))
}

// EditStatus changes an object's status.
func (s *Env) EditStatus(obj client.Object, change func()) {
	s.T.Helper()
	s.Must(harness.EditStatus(s.Ctx(), s.Client, obj, change))
}

// Eventually waits until check returns nil.
func (s *Env) Eventually(check func() error) {
	s.T.Helper()
	s.Must(harness.Wait(s.Ctx(), s.Patience, check))
}

// Get waits for an object in the namespace.
func Get[T any, P interface {
	*T
	client.Object
}](s *Env, name string) P {
	s.T.Helper()
	return GetIn[T, P](s, s.Namespace, name)
}

// GetIn waits for an object anywhere.
func GetIn[T any, P interface {
	*T
	client.Object
}](s *Env, namespace, name string) P {
	s.T.Helper()
	obj := P(new(T))
	s.Eventually(func() error { return s.Client.Get(s.Ctx(), client.ObjectKey{Namespace: namespace, Name: name}, obj) })
	return obj
}

// Gone waits until an object does not exist.
func (s *Env) Gone(obj client.Object) {
	s.T.Helper()
	s.Eventually(func() error {
		if err := s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(obj), obj.DeepCopyObject().(client.Object)); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the %T %s is still there (%w)", obj, obj.GetName(), err)
		}
		return nil
	})
}

// Policy creates the namespace's policy, and waits until the operator has seen it.
func (s *Env) Policy(edits ...fixture.PolicyEdit) *v1alpha1.RayGuardPolicy {
	s.T.Helper()
	policy := fixture.Policy(s.Namespace, edits...)
	s.Create(policy)
	s.PolicyIs(policy, v1alpha1.ConditionReady, "")
	return policy
}

// Strict gives a policy the settings of config/samples/strict.yaml, and keeps its selector and exposure.
func (s *Env) Strict(spec *v1alpha1.RayGuardPolicySpec) { s.UseSample(spec, "strict.yaml") }

// CodeFlareSample does the same with codeflare.yaml.
func (s *Env) CodeFlareSample(spec *v1alpha1.RayGuardPolicySpec) { s.UseSample(spec, "codeflare.yaml") }

// UseSample does the same with any file there.
func (s *Env) UseSample(spec *v1alpha1.RayGuardPolicySpec, file string) {
	s.T.Helper()
	var sample v1alpha1.RayGuardPolicy
	content, err := os.ReadFile(filepath.Join(harness.Root(), "config", "samples", file))
	s.Must(errors.Join(err, yaml.UnmarshalStrict(content, &sample)))
	sample.Spec.NamespaceSelector, sample.Spec.Exposure = spec.NamespaceSelector, spec.Exposure
	*spec = sample.Spec
}

// EditPolicy changes a policy, and waits until the operator has seen that.
func (s *Env) EditPolicy(policy *v1alpha1.RayGuardPolicy, edit fixture.PolicyEdit) {
	s.T.Helper()
	s.Edit(policy, func() { edit(&policy.Spec) })
	s.PolicyIs(policy, v1alpha1.ConditionReady, "")
}

// PolicyIs is Is for a policy, which it reads again.
func (s *Env) PolicyIs(policy *v1alpha1.RayGuardPolicy, conditionType, want string) (found metav1.Condition) {
	s.T.Helper()
	s.Eventually(func() (err error) {
		*policy = v1alpha1.RayGuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: policy.Name}}
		if err = s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(policy), policy); err == nil {
			found, err = match(policy.Status.Conditions, policy.Generation, conditionType, want)
		}
		return err
	})
	return found
}

// Cluster creates a cluster in the namespace.
func (s *Env) Cluster(name string, edits ...fixture.Edit) *rayv1.RayCluster {
	s.T.Helper()
	cluster := fixture.Cluster(s.Namespace, name, edits...)
	s.Create(cluster)
	return cluster
}

// Is waits until a condition of the cluster's RayAccess, written as "False/Reason", starts with want.
func (s *Env) Is(cluster client.Object, conditionType, want string) (found metav1.Condition) {
	s.T.Helper()
	s.Eventually(func() (err error) {
		var access v1alpha1.RayAccess
		if err = s.Client.Get(s.Ctx(), client.ObjectKeyFromObject(cluster), &access); err == nil {
			found, err = match(access.Status.Conditions, access.Generation, conditionType, want)
		}
		return err
	})
	return found
}

// Access waits for the cluster's RayAccess to have a status.
func (s *Env) Access(cluster client.Object) *v1alpha1.RayAccess {
	s.T.Helper()
	s.Is(cluster, v1alpha1.ConditionReady, "")
	return GetIn[v1alpha1.RayAccess](s, cluster.GetNamespace(), cluster.GetName())
}

func match(conditions []metav1.Condition, generation int64, conditionType, want string) (metav1.Condition, error) {
	found := meta.FindStatusCondition(conditions, conditionType)
	if found == nil || found.ObservedGeneration != generation {
		return metav1.Condition{}, fmt.Errorf("there is no current condition %s", conditionType)
	}
	if got := string(found.Status) + "/" + found.Reason; !strings.HasPrefix(got, want) {
		return *found, fmt.Errorf("%s is %s, not %s: %s", conditionType, got, want, found.Message)
	}
	return *found, nil
}

// Pods waits until the cluster has count live pods, and returns them with the head first.
func (s *Env) Pods(cluster *rayv1.RayCluster, count int) (pods rayspec.Pods) {
	s.T.Helper()
	s.Eventually(func() error {
		var list corev1.PodList
		err := s.Client.List(s.Ctx(), &list, client.InNamespace(cluster.Namespace), client.MatchingLabels{names.LabelRayCluster: cluster.Name})
		if pods = rayspec.LivePods(cluster, list.Items); err == nil && len(pods) != count {
			err = fmt.Errorf("%s has %d pods, not %d", cluster.Name, len(pods), count)
		}
		return err
	})
	return pods
}

// User makes a ServiceAccount with these ClusterRoles in the namespace, and returns its token.
func (s *Env) User(name string, roles ...string) string {
	s.T.Helper()
	token, err := harness.NewUser(s.Ctx(), s.Client, s.Namespace, name, roles...)
	s.Must(err)
	return token
}

// Expect returns an error unless got is want. It is for use in Eventually.
func Expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%s is %v, not %v", what, got, want)
	}
	return nil
}

// KeepToken does KubeRay's part for a cluster in token mode, unless its Secret exists.
func (s *Env) KeepToken(cluster *rayv1.RayCluster, token string) {
	s.T.Helper()
	if rayspec.AuthOf(cluster).TokenSecret != "" {
		s.Must(client.IgnoreAlreadyExists(s.Client.Create(s.Ctx(), fixture.TokenSecret(cluster, token))))
	}
}
