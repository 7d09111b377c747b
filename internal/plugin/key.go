package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

// keyRow is what is shown of a key.
type keyRow struct {
	Namespace string               `json:"namespace"`
	Name      string               `json:"name"`
	Creator   string               `json:"creator"`
	Service   bool                 `json:"service"`
	Target    string               `json:"target"`
	Access    []v1alpha1.KeyAccess `json:"access"`
	Expires   metav1.Time          `json:"expires"`
	Limits    v1alpha1.KeyLimits   `json:"limits,omitzero"`
	// StopsAt is set if the key will stop before it expires.
	StopsAt metav1.Time `json:"stopsAt,omitzero"`
	// State is the reason of the condition Ready. Problem is its message, if the key is refused or will stop early.
	State    string      `json:"state"`
	Problem  string      `json:"problem,omitempty"`
	LastUsed metav1.Time `json:"lastUsed,omitzero"`

	uid types.UID
}

func newKeyRow(key *v1alpha1.RayAccessKey) keyRow {
	row := keyRow{
		Namespace: key.Namespace,
		Name:      key.Name,
		Target:    accesskey.TargetOf(key).Argument(),
		Access:    key.Spec.Access,
		Expires:   key.Spec.Expires,
		Limits:    key.Spec.Limits,
		Service:   key.Spec.Service,
		StopsAt:   key.Status.StopsAt,
		State:     "Pending",
		uid:       key.UID,
	}
	if key.Spec.Creator != nil {
		row.Creator = key.Spec.Creator.Username
	}
	if until := accesskey.ValidUntil(key); !until.IsZero() {
		row.Expires = metav1.NewTime(until)
	}
	if ready := meta.FindStatusCondition(key.Status.Conditions, v1alpha1.ConditionReady); ready != nil {
		row.State = ready.Reason
		if ready.Status != metav1.ConditionTrue || !row.StopsAt.IsZero() {
			row.Problem = ready.Message
		}
	}
	if accesskey.IsRevoked(key) {
		row.State = v1alpha1.ReasonRevoked
		row.Problem = ""
	}
	return row
}

func (p *plugin) keyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "key",
		Short: "Create, list, rotate or revoke keys",
		Long: `Create, list, rotate or revoke keys. A key opens one Ray object, in the listed ways only, and its
holder needs no Kubernetes account. A personal key acts as its creator, and ends with their rights.
A service key opens only published ports, and depends on no person.`,
	}
	command.AddCommand(p.keyCreateCommand(), p.keyListCommand(), p.keyUsageCommand(), p.keyRotateCommand(), p.keyRevokeCommand())
	return command
}

func (p *plugin) keyListCommand() *cobra.Command {
	var creator string
	command := &cobra.Command{
		Use:     "list [KEY...]",
		Short:   "List keys, with their creator, target, access and expiry",
		Example: "  kubectl rayguard key list\n  kubectl rayguard key list -A --creator alice",
		RunE: p.online(func(ctx context.Context, args []string) error {
			if len(args) > 0 && (p.allNamespaces || creator != "") {
				return usageError{errors.New("give either the names of keys, or -A or --creator")}
			}
			rows, err := p.keysOf(ctx, creator, args...)
			if err != nil {
				return err
			}
			p.addLastUse(ctx, rows)
			return show(p, rows, func() { p.printKeys(rows) })
		}),
	}
	p.addAllNamespacesFlag(command, "list the keys of every namespace")
	command.Flags().StringVar(&creator, "creator", "", "list only this user's keys")
	p.addOutputFlag(command)
	return command
}

// keysOf lists the named keys, or else those of creator, or else everyone's.
func (p *plugin) keysOf(ctx context.Context, creator string, named ...string) ([]keyRow, error) {
	rows := []keyRow{}
	for _, name := range named {
		key, err := keymaker.Read(ctx, p.client, p.keyNamed(name))
		if err != nil {
			return nil, err
		}
		rows = append(rows, newKeyRow(key))
	}
	if len(named) > 0 {
		return rows, nil
	}

	var keys v1alpha1.RayAccessKeyList
	err := p.client.List(ctx, &keys, client.InNamespace(p.namespace))
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("you may not list the keys of %s; name your own, as in: kubectl rayguard key list KEY",
			cmp.Or(p.namespace, "every namespace"))
	}
	for i := range keys.Items {
		if row := newKeyRow(&keys.Items[i]); creator == "" || row.Creator == creator {
			rows = append(rows, row)
		}
	}
	return rows, err
}

// keyNamed also takes a secret, which a user may paste in place of a name. It must not reach the API server's log.
func (p *plugin) keyNamed(nameOrSecret string) client.ObjectKey {
	return client.ObjectKey{Namespace: p.namespace, Name: cmp.Or(accesskey.NameIn(nameOrSecret), accesskey.Redact(nameOrSecret))}
}

func (p *plugin) printKeys(rows []keyRow) {
	if len(rows) == 0 {
		p.note("There are no such keys in %s.", cmp.Or(p.namespace, "any namespace"))
		return
	}
	var cells [][]string
	for _, row := range rows {
		name := p.nameOf(row.Namespace, row.Name)
		creator := row.Creator
		if row.Service {
			creator = "(service)"
		}
		state := row.State
		if !row.StopsAt.IsZero() {
			state += ", stops " + formatTime(row.StopsAt)
		}
		lastUsed := "-"
		if !row.LastUsed.IsZero() {
			lastUsed = formatTime(row.LastUsed)
		}
		cells = append(cells, []string{name, creator, row.Target, accesskey.FormatAccess(row.Access), formatTime(row.Expires), state, lastUsed})
	}
	p.printTable([]string{"KEY", "CREATOR", "TARGET", "ACCESS", "EXPIRES", "STATE", "LAST USED"}, cells)
	for _, row := range rows {
		if row.Problem != "" {
			p.note("%s: %s", row.Name, row.Problem)
		}
	}
}
