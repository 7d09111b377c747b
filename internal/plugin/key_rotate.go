package plugin

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/internal/plugin/keymaker"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

const maxOverlap = 365 * day

func (p *plugin) keyRotateCommand() *cobra.Command {
	var overlap, validity time.Duration
	command := &cobra.Command{
		Use:   "rotate KEY",
		Short: "Give a key a new secret, and print that once",
		Long: `Give a key a new secret, and print that once. The key keeps its name, access and limits.
The old secret and its open streams work until the overlap has passed. For a secret that has leaked, use --overlap 0s.

The key's lifetime starts again. A key has two secrets at most, so a second rotation ends the oldest at
once.`,
		Example: "  kubectl rayguard key rotate acme --overlap 7d",
		Args:    cobra.ExactArgs(1),
		RunE: p.online(func(ctx context.Context, args []string) error {
			if overlap < 0 || overlap > maxOverlap || validity < 0 {
				return usageError{errors.New("--overlap and --valid-for cannot be negative, and --overlap is at most 365d")}
			}
			return p.rotateKey(ctx, args[0], overlap, validity)
		}),
	}
	addDurationFlag(command, &overlap, "overlap", time.Hour, "how long the old secret keeps working")
	addDurationFlag(command, &validity, "valid-for", 0, "how long the new secret works; by default as long as the old one was to")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) rotateKey(ctx context.Context, name string, overlap, validity time.Duration) error {
	key, err := keymaker.Read(ctx, p.client, p.keyNamed(name))
	if err != nil {
		return err
	}
	validity = cmp.Or(validity, key.Spec.Expires.Sub(accesskey.SecretSince(key)))
	overlap = max(min(overlap, time.Until(accesskey.ValidUntil(key))), 0) // The old secret gains no time.

	ctx, stop := catchSignals(ctx) // So that no secret is stored that nobody has seen.
	defer stop()
	secret, err := keymaker.Rotate(ctx, p.client, key, overlap)
	if secret == "" {
		return err
	}
	if err == nil {
		err = keymaker.Extend(ctx, p.client, key, time.Now().Add(validity))
	}

	rotated := createdKey{keyRow: newKeyRow(key), Secret: secret}
	if err == nil {
		p.note("The key %s works until %s, and its old secret until %s. The new secret is shown only now.",
			key.Name, formatTime(rotated.Expires), formatTime(key.Status.Rotation.PreviousUntil))
	}
	if rotated.Problem != "" {
		p.note("%s", rotated.Problem)
	}
	return errors.Join(err, show(p, rotated, func() { p.printExports(map[string]string{accesskey.EnvKey: secret}) }))
}
