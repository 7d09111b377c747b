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
		err := p.view.Client.Get(ctx, client.ObjectKeyFromObject(want), &account)
		switch {
		case err == nil:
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
	if account.Labels[names.LabelComponent] != names.ComponentAutoscaler ||
		slices.ContainsFunc(account.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == p.seen.Ray.UID }) {
		return nil
	}
	account = account.DeepCopy()
	account.OwnerReferences = append(account.OwnerReferences, render.ClusterOwner(p.seen.Ray))
	return p.view.Client.Update(ctx, account)
}

func (p *pass) createAccount(ctx context.Context, want *corev1.ServiceAccount) error {
	// A head that exists has its account, which spares asking about the user's own on every pass.
	if p.seen.Settings == nil || want.Name != rayspec.AutoscalerAccount(&p.seen.Ray.Spec) || p.seen.Pods.Head() != nil || p.seen.Idle() {
		return nil
	}
	if err := p.view.Live.Get(ctx, client.ObjectKeyFromObject(want), &corev1.ServiceAccount{}); !apierrors.IsNotFound(err) {
		return err
	}
	if !p.seen.Settings.CreateAccount {
		p.seen.MissingAccount = want.Name
		return nil
	}
	return client.IgnoreAlreadyExists(p.view.Client.Create(ctx, want))
}
