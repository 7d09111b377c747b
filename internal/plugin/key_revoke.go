package plugin

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/plugin/keymaker"
)

func (p *plugin) keyRevokeCommand() *cobra.Command {
	var creator string
	command := &cobra.Command{
		Use:   "revoke (KEY... | --creator NAME)",
		Short: "Revoke keys, and end their open streams",
		Long: `Revoke keys, and end their open streams within seconds. This cannot be undone.
A key stays in the list for as long as if it had expired.`,
		Example: "  kubectl rayguard key revoke acme\n  kubectl rayguard key revoke -A --creator alice",
		Args: func(_ *cobra.Command, args []string) error {
			switch {
			case (len(args) == 0) == (creator == ""):
				return errors.New("give either the names of keys, or --creator")
			case len(args) > 0 && p.allNamespaces:
				return errors.New("a KEY needs its namespace: use -n in place of -A")
			default:
				return nil
			}
		},
		RunE: p.online(func(ctx context.Context, args []string) error {
			if creator != "" {
				return p.revokeKeysOf(ctx, creator)
			}
			return p.revokeNamedKeys(ctx, args)
		}),
	}
	p.addAllNamespacesFlag(command, "with --creator, look in every namespace")
	command.Flags().StringVar(&creator, "creator", "", "revoke all of this user's personal keys")
	return command
}

func (p *plugin) revokeKeysOf(ctx context.Context, creator string) error {
	rows, err := p.keysOf(ctx, creator)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		p.note("%s has no key in %s.", creator, cmp.Or(p.namespace, "any namespace"))
	}
	for _, row := range rows {
		if row.Service {
			p.note("The service key %s/%s stays. Rotate it if %s may have kept its secret.", row.Namespace, row.Name, creator)
			continue
		}
		err = errors.Join(err, client.IgnoreNotFound(p.revokeKey(ctx, client.ObjectKey{Namespace: row.Namespace, Name: row.Name})))
	}
	return err
}

func (p *plugin) revokeNamedKeys(ctx context.Context, args []string) (err error) {
	for _, name := range args {
		err = errors.Join(err, p.revokeKey(ctx, p.keyNamed(name)))
	}
	return err
}

func (p *plugin) revokeKey(ctx context.Context, key client.ObjectKey) error {
	if err := keymaker.Revoke(ctx, p.client, key); err != nil {
		return err
	}
	p.print("Revoked %s", key)
	return nil
}
