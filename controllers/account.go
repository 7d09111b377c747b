package controllers

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/apply"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/rayspec"
	"github.com/rayguard/rayguard/internal/render"
)

// ensureAccounts creates the account that an autoscaling head waits for. Each
// cluster that uses an account of ours co-owns it, so it goes with the last one.
func (p *pass) ensureAccounts(ctx context.Context) error {
	for _, name := range rayspec.Accounts(&p.seen.Ray.Spec) {
		want := render.AutoscalerAccount(p.seen.Ray, name)
		var account corev1.ServiceAccount
		err := p.applier.Get(ctx, client.ObjectKeyFromObject(want), &account)
		switch {
		case err == nil && account.Labels[names.LabelComponent] == names.ComponentAutoscaler:
			err = p.coOwn(ctx, &account)
		case apierrors.IsNotFound(err):
			err = p.createAccount(ctx, want)
		}
		if err != nil {
			return apply.Failure(want, err)
		}
	}
	return nil
}

func (p *pass) coOwn(ctx context.Context, account *corev1.ServiceAccount) error {
	if account.Name == rayspec.AutoscalerAccount(&p.seen.Ray.Spec) {
		p.seen.CreatedAccount = account.Name
	}
	return p.addAsOwner(ctx, account)
}

// addAsOwner makes the cluster one owner of obj, and not its controller.
func (p *pass) addAsOwner(ctx context.Context, obj client.Object) error {
	if slices.ContainsFunc(obj.GetOwnerReferences(), func(o metav1.OwnerReference) bool { return o.UID == p.seen.Ray.UID }) {
		return nil
	}
	obj = obj.DeepCopyObject().(client.Object)
	obj.SetOwnerReferences(append(obj.GetOwnerReferences(), render.ClusterOwner(p.seen.Ray)))
	return p.view.Client.Update(ctx, obj)
}

func (p *pass) createAccount(ctx context.Context, want *corev1.ServiceAccount) error {
	if p.seen.Settings == nil || want.Name != rayspec.AutoscalerAccount(&p.seen.Ray.Spec) || !p.mayLackAccount(want.Name) {
		return nil
	}
	switch err := p.view.Live.Get(ctx, client.ObjectKeyFromObject(want), &corev1.ServiceAccount{}); {
	case err == nil:
		p.seen.CreatedAccount = ""
		return nil
	case !apierrors.IsNotFound(err):
		return err
	case !p.seen.Settings.CreateAccount:
		p.seen.MissingAccount = want.Name
		return nil
	}
	err := p.view.Client.Create(ctx, want)
	if err == nil {
		p.seen.CreatedAccount = want.Name
	}
	return client.IgnoreAlreadyExists(err)
}

// mayLackAccount spares asking about the user's own account on every pass: a head that runs under it shows that it exists.
func (p *pass) mayLackAccount(name string) bool {
	if p.seen.CreatedAccount == name {
		return true
	}
	if head := p.seen.Pods.Head(); head != nil {
		return head.Spec.ServiceAccountName != name
	}
	return !p.seen.Idle()
}
