package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// sessionRow is what is shown of a session. Its sealed part is left out.
type sessionRow struct {
	Namespace string      `json:"namespace"`
	Name      string      `json:"name"`
	User      string      `json:"user"`
	Proxy     string      `json:"proxy"`
	Started   metav1.Time `json:"started"`
	Expires   metav1.Time `json:"expires"`
}

func (p *plugin) sessionCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "session",
		Short: "List or end browsers' sessions on the Shared proxies",
		Long: `List or end browsers' sessions on the Shared proxies. These commands are for admins.
They look in every namespace. If you may not, name the operator's with --namespace.`,
	}
	command.AddCommand(p.sessionListCommand(), p.sessionEndCommand())
	return command
}

func (p *plugin) sessionListCommand() *cobra.Command {
	var user string
	command := &cobra.Command{
		Use:     "list",
		Short:   "List who is signed in",
		Example: "  kubectl rayguard session list",
		Args:    cobra.NoArgs,
		RunE: p.online(func(ctx context.Context, _ []string) error {
			rows, err := p.sessionsOf(ctx, user)
			if err != nil {
				return err
			}
			return show(p, rows, func() { p.printSessions(rows) })
		}),
	}
	command.Flags().StringVar(&user, "user", "", "list only this user's sessions")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) sessionEndCommand() *cobra.Command {
	var user string
	command := &cobra.Command{
		Use:   "end --user NAME",
		Short: "Sign a user out of every browser",
		Long: `Sign a user out of every browser, and end those browsers' open streams.
The user can sign in again, and their tokens keep working.`,
		Example: "  kubectl rayguard session end --user someone@example.com",
		Args:    cobra.NoArgs,
		RunE: p.online(func(ctx context.Context, _ []string) error {
			if user == "" {
				return usageError{errors.New("name the user with --user, as kubectl rayguard session list shows it")}
			}
			return p.endSessions(ctx, user)
		}),
	}
	command.Flags().StringVar(&user, "user", "", "whose sessions to end")
	return command
}

// sessionsOf lists everyone's sessions if user is empty.
func (p *plugin) sessionsOf(ctx context.Context, user string) ([]sessionRow, error) {
	var sessions v1alpha1.RayGuardSessionList
	err := p.client.List(ctx, &sessions)
	if named := *p.flags.Namespace; named != "" && apierrors.IsForbidden(err) {
		err = p.client.List(ctx, &sessions, client.InNamespace(named))
		if err == nil && len(sessions.Items) == 0 {
			err = fmt.Errorf("the namespace %s holds no session, and you may not look in the others; sessions are in the operator's namespace", named)
		}
	}
	if err != nil {
		return nil, err
	}
	rows := []sessionRow{}
	for _, session := range sessions.Items {
		if user == "" || session.Spec.User == user {
			rows = append(rows, sessionRow{
				Namespace: session.Namespace,
				Name:      session.Name,
				User:      session.Spec.User,
				Proxy:     session.Labels[names.LabelProxy],
				Started:   session.CreationTimestamp,
				Expires:   session.Spec.Expires,
			})
		}
	}
	slices.SortFunc(rows, func(a, b sessionRow) int {
		return cmp.Or(strings.Compare(a.User, b.User), a.Started.Compare(b.Started.Time))
	})
	return rows, nil
}

func (p *plugin) printSessions(rows []sessionRow) {
	if len(rows) == 0 {
		p.note("There are no such sessions.")
		return
	}
	var cells [][]string
	for _, row := range rows {
		cells = append(cells, []string{row.User, formatTime(row.Started), formatTime(row.Expires), row.Proxy})
	}
	p.printTable([]string{"USER", "STARTED", "EXPIRES", "PROXY"}, cells)
}

func (p *plugin) endSessions(ctx context.Context, user string) error {
	rows, err := p.sessionsOf(ctx, user)
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		p.note("%s has no session. kubectl rayguard session list shows each user's name with its prefix.", user)
		return exitAttention
	}
	for _, row := range rows {
		session := &v1alpha1.RayGuardSession{ObjectMeta: metav1.ObjectMeta{Namespace: row.Namespace, Name: row.Name}}
		if err := p.client.Delete(ctx, session); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	p.print("Sessions of %s that were ended: %d", user, len(rows))
	return nil
}
