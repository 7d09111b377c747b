package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// usageRow is a key's use within a period.
type usageRow struct {
	Namespace string              `json:"namespace"`
	Name      string              `json:"name"`
	LastUsed  metav1.Time         `json:"lastUsed"`
	Total     v1alpha1.DayOfUse   `json:"total"`
	Days      []v1alpha1.DayOfUse `json:"days"`
}

func (p *plugin) keyUsageCommand() *cobra.Command {
	var since time.Duration
	command := &cobra.Command{
		Use:   "usage [KEY]",
		Short: "Show how much each key was used",
		Long: `Show how much each key was used, or one key's use on each day. Days are whole days in UTC.
The counts are up to a minute behind. A Dedicated proxy counts nothing.

They cover the last 100 days on which a key was used, and are deleted with it.
A service key is kept for 45 days after it expires. The errors include the calls that were refused.`,
		Example: "  kubectl rayguard key usage\n  kubectl rayguard key usage acme --since 30d",
		Args:    cobra.MaximumNArgs(1),
		RunE: p.online(func(ctx context.Context, args []string) error {
			firstDay := time.Now().Add(-since).UTC().Format(time.DateOnly)
			rows, err := p.usageOf(ctx, firstDay, args)
			if err != nil {
				return err
			}
			return show(p, rows, func() { p.printUsage(rows, firstDay, len(args) > 0) })
		}),
	}
	p.addAllNamespacesFlag(command, "show the keys of every namespace")
	addDurationFlag(command, &since, "since", 7*day, "the period to add up")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) usageOf(ctx context.Context, firstDay string, named []string) ([]usageRow, error) {
	scope := []client.ListOption{client.InNamespace(p.namespace)}
	for _, name := range named {
		scope = append(scope, client.MatchingFields{metav1.ObjectNameField: p.keyNamed(name).Name})
	}
	var usages v1alpha1.RayKeyUsageList
	err := p.client.List(ctx, &usages, scope...)
	rows := []usageRow{}
	for _, usage := range usages.Items {
		row := usageRow{Namespace: usage.Namespace, Name: usage.Name, LastUsed: usage.Status.LastUsed}
		row.Days = slices.DeleteFunc(usage.Status.Days, func(use v1alpha1.DayOfUse) bool { return use.Day < firstDay })
		row.Total.Day = firstDay
		for _, use := range row.Days {
			row.Total.Add(use)
		}
		rows = append(rows, row)
	}
	return rows, err
}

func (p *plugin) printUsage(rows []usageRow, firstDay string, byDay bool) {
	if len(rows) == 0 {
		p.note("No such key has been used in %s. The counts are up to a minute behind.", cmp.Or(p.namespace, "any namespace"))
		return
	}
	cellsOf := func(name, period string, use v1alpha1.DayOfUse) []string {
		return []string{name, period, fmt.Sprint(use.Requests), fmt.Sprint(use.Errors), fmt.Sprint(use.BytesReceived), fmt.Sprint(use.BytesSent)}
	}
	var cells [][]string
	for _, row := range rows {
		name := p.nameOf(row.Namespace, row.Name)
		for i := 0; byDay && i < len(row.Days); i++ {
			cells = append(cells, cellsOf(name, row.Days[i].Day, row.Days[i]))
		}
		cells = append(cells, cellsOf(name, "since "+firstDay, row.Total))
	}
	p.printTable([]string{"KEY", "DAY", "REQUESTS", "ERRORS", "BYTES RECEIVED", "BYTES SENT"}, cells)
}

// addLastUse leaves the rows as they are for a user who may not read the counts.
func (p *plugin) addLastUse(ctx context.Context, rows []keyRow) {
	var usages v1alpha1.RayKeyUsageList
	_ = p.client.List(ctx, &usages, client.InNamespace(p.namespace))
	lastUsed := map[types.UID]metav1.Time{}
	for _, usage := range usages.Items {
		lastUsed[usage.Spec.KeyUID] = usage.Status.LastUsed
	}
	for i := range rows {
		rows[i].LastUsed = lastUsed[rows[i].uid]
	}
}
