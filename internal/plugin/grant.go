package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/protect/grant"
)

const maxGrant = 365 * day

type grantOptions struct {
	user, group, access string
	validity            time.Duration
}

type grantResult struct {
	// Name is that of the Role and of the RoleBinding.
	Name    string             `json:"name"`
	Subject rbacv1.Subject     `json:"subject"`
	Target  string             `json:"target"`
	Access  v1alpha1.KeyAccess `json:"access"`
	Expires metav1.Time        `json:"expires"`
}

func (p *plugin) grantCommand() *cobra.Command {
	var o grantOptions
	command := &cobra.Command{
		Use:   "grant NAME (--user USER | --group GROUP)",
		Short: "Let someone use one Ray object for a limited time",
		Long: `Let someone use one Ray object for a limited time. A grant is an ordinary Role and RoleBinding,
which the operator deletes when they expire. That time is in their annotation rayguard.io/grant-expires.
Granting the same again sets a new end.
The access Read is for the dashboard, Run for the dashboard, jobs and ray://, and App for published ports.`,
		Example: `  kubectl rayguard grant demo --user bob --access Run --valid-for 1d
  kubectl rayguard grant rayservice/chat --group testers --access App --valid-for 2h`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE:              p.online(func(ctx context.Context, args []string) error { return p.grant(ctx, args[0], o) }),
	}
	command.Flags().StringVar(&o.user, "user", "", "the user's name, or system:serviceaccount:NAMESPACE:NAME")
	command.Flags().StringVar(&o.group, "group", "", "the group's name")
	command.Flags().StringVar(&o.access, "access", string(v1alpha1.KeyRead), "Read, Run or App")
	addDurationFlag(command, &o.validity, "valid-for", day, "how long the grant lasts, at most 365d")
	p.addOutputFlag(command)
	return command
}

func (o grantOptions) validate() (subject rbacv1.Subject, _ v1alpha1.KeyAccess, _ error) {
	switch {
	case (o.user == "") == (o.group == ""):
		return subject, "", errors.New("give either --user or --group")
	case o.validity < time.Second || o.validity > maxGrant:
		return subject, "", fmt.Errorf("--valid-for is %s: use a time such as 2h or 7d, and at most 365d", o.validity)
	case o.user != "":
		subject = rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: o.user}
	default:
		subject = rbacv1.Subject{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: o.group}
	}
	access, err := parseAccess(o.access)
	return subject, access, err
}

func (p *plugin) grant(ctx context.Context, name string, o grantOptions) error {
	subject, wanted, err := o.validate()
	if err != nil {
		return usageError{err}
	}
	target, _, err := p.ownTarget(ctx, name)
	if err != nil {
		return err
	}

	expires := time.Now().Add(o.validity)
	role, binding := grant.New(target, subject, wanted, expires)
	for _, obj := range []client.Object{role, binding} {
		if err := p.storeGrant(ctx, obj); err != nil {
			return err
		}
	}

	result := grantResult{Name: role.Name, Subject: subject, Target: target.Argument(), Access: wanted, Expires: metav1.NewTime(expires)}
	return show(p, result, func() {
		p.print("%s has the access %s to %s until %s.", subject.Name, wanted, result.Target, formatTime(result.Expires))
		p.note("To end that earlier: kubectl delete rolebinding,role %s -n %s", role.Name, role.Namespace)
	})
}

func (p *plugin) storeGrant(ctx context.Context, obj client.Object) error {
	err := p.client.Create(ctx, obj)
	if apierrors.IsAlreadyExists(err) {
		return p.client.Update(ctx, obj)
	}
	return err
}
