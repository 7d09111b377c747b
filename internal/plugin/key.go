package plugin

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/accesskey"
)

// keyRow is what is shown of a key.
type keyRow struct {
	Namespace string               `json:"namespace"`
	Name      string               `json:"name"`
	Creator   string               `json:"creator"`
	Target    string               `json:"target"`
	Access    []v1alpha1.KeyAccess `json:"access"`
	Expires   metav1.Time          `json:"expires"`
	Limits    v1alpha1.KeyLimits   `json:"limits,omitzero"`
	// State is the reason of the condition Ready. Problem is its message, if the key is refused.
	State   string `json:"state"`
	Problem string `json:"problem,omitempty"`
}

func newKeyRow(key *v1alpha1.RayAccessKey) keyRow {
	row := keyRow{
		Namespace: key.Namespace,
		Name:      key.Name,
		Target:    accesskey.TargetOf(key).Argument(),
		Access:    key.Spec.Access,
		Expires:   key.Spec.Expires,
		Limits:    key.Spec.Limits,
		State:     "Pending",
	}
	if key.Spec.Creator != nil {
		row.Creator = key.Spec.Creator.Username
	}
	if until := accesskey.ValidUntil(key); !until.IsZero() {
		row.Expires = metav1.NewTime(until)
	}
	if ready := meta.FindStatusCondition(key.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		row.State = ready.Reason
		if ready.Status != metav1.ConditionTrue {
			row.Problem = ready.Message
		}
	}
	if key.DeletionTimestamp != nil {
		row.State = "Revoked"
	}
	return row
}

func (p *plugin) keyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "key",
		Short: "Create, list or revoke keys",
		Long: `Create, list or revoke keys. A key lets its holder act as its creator, on one Ray object
and in the listed ways only. Its holder needs no Kubernetes account.`,
	}
	command.AddCommand(p.keyCreateCommand(), p.keyListCommand(), p.keyRevokeCommand())
	return command
}

func (p *plugin) keyListCommand() *cobra.Command {
	var allNamespaces bool
	var creator string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List keys, with their creator, target, access and expiry",
		Example: "  kubectl rayguard key list\n  kubectl rayguard key list -A --creator alice",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			rows, err := p.keysOf(command.Context(), allNamespaces, creator)
			if err != nil {
				return err
			}
			return show(p, rows, func() { p.printKeys(rows) })
		},
	}
	command.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "list the keys of every namespace")
	command.Flags().StringVar(&creator, "creator", "", "list only this user's keys")
	p.addOutputFlag(command)
	return command
}

// keysOf lists everyone's keys if creator is empty.
func (p *plugin) keysOf(ctx context.Context, allNamespaces bool, creator string) ([]keyRow, error) {
	if err := p.connect(allNamespaces); err != nil {
		return nil, err
	}
	var keys v1alpha1.RayAccessKeyList
	if err := p.client.List(ctx, &keys, client.InNamespace(p.namespace)); err != nil {
		return nil, err
	}
	rows := []keyRow{}
	for i := range keys.Items {
		if row := newKeyRow(&keys.Items[i]); creator == "" || row.Creator == creator {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (p *plugin) printKeys(rows []keyRow) {
	if len(rows) == 0 {
		p.note("There are no such keys in %s.", cmp.Or(p.namespace, "any namespace"))
		return
	}
	var cells [][]string
	for _, row := range rows {
		name := row.Name
		if p.namespace == "" {
			name = row.Namespace + "/" + name
		}
		cells = append(cells, []string{name, row.Creator, row.Target, accesskey.FormatAccess(row.Access), formatTime(row.Expires), row.State})
	}
	p.printTable([]string{"KEY", "CREATOR", "TARGET", "ACCESS", "EXPIRES", "STATE"}, cells)
	for _, row := range rows {
		if row.Problem != "" {
			p.note("%s: %s", row.Name, row.Problem)
		}
	}
}

func (p *plugin) keyRevokeCommand() *cobra.Command {
	var allNamespaces bool
	var creator string
	command := &cobra.Command{
		Use:     "revoke (KEY... | --creator NAME)",
		Short:   "Revoke keys, and end their open streams",
		Example: "  kubectl rayguard key revoke acme\n  kubectl rayguard key revoke -A --creator alice",
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case (len(args) == 0) == (creator == ""):
				return errors.New("give either the names of keys, or --creator")
			case len(args) > 0 && allNamespaces:
				return errors.New("a KEY needs its namespace: use -n in place of -A")
			default:
				return nil
			}
		},
		RunE: func(command *cobra.Command, args []string) error {
			if creator != "" {
				return p.revokeKeysOf(command.Context(), allNamespaces, creator)
			}
			return p.revokeNamedKeys(command.Context(), args)
		},
	}
	command.Flags().BoolVarP(&allNamespaces, "all-namespaces", "A", false, "with --creator, look in every namespace")
	command.Flags().StringVar(&creator, "creator", "", "revoke all of this user's keys")
	return command
}

func (p *plugin) revokeKeysOf(ctx context.Context, allNamespaces bool, creator string) error {
	rows, err := p.keysOf(ctx, allNamespaces, creator)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		p.note("%s has no key in %s.", creator, cmp.Or(p.namespace, "any namespace"))
	}
	for _, row := range rows {
		err = errors.Join(err, client.IgnoreNotFound(p.revokeKey(ctx, row.Namespace, row.Name)))
	}
	return err
}

func (p *plugin) revokeNamedKeys(ctx context.Context, args []string) error {
	err := p.connect(false)
	if err != nil {
		return err
	}
	for _, name := range args {
		// The user may paste a leaked secret in place of a name. It must not reach the API server's log.
		name = cmp.Or(accesskey.NameIn(name), name)
		err = errors.Join(err, p.revokeKey(ctx, p.namespace, name))
	}
	return err
}

func (p *plugin) revokeKey(ctx context.Context, namespace, name string) error {
	err := p.client.Delete(ctx, &v1alpha1.RayAccessKey{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	if err != nil {
		return err
	}
	p.print("Revoked %s/%s", namespace, name)
	return nil
}
