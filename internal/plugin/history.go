package plugin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
	"github.com/rayguard/rayguard/internal/shared/names"
)

var outcomes = []v1alpha1.Outcome{
	v1alpha1.OutcomeRunning, v1alpha1.OutcomeSucceeded, v1alpha1.OutcomeFailed, v1alpha1.OutcomeStopped,
	v1alpha1.OutcomeRefused, v1alpha1.OutcomeDeployed, v1alpha1.OutcomeClosed, v1alpha1.OutcomeUnknown,
}

type historyOptions struct {
	user, outcome string
	since         time.Duration
}

// historyReport is what history prints as JSON.
type historyReport struct {
	// From is the start of the period that the records cover. It is absent if there are none.
	From        metav1.Time `json:"from,omitzero"`
	Runs        []runRow    `json:"runs"`
	NotRecorded []string    `json:"notRecorded"`
}

type runRow struct {
	Namespace             string `json:"namespace"`
	Name                  string `json:"name"`
	v1alpha1.RayRunSpec   `json:",inline"`
	v1alpha1.RayRunStatus `json:",inline"`
}

func rowOf(run *v1alpha1.RayRun) *runRow {
	return &runRow{Namespace: run.Namespace, Name: run.Name, RayRunSpec: run.Spec, RayRunStatus: run.Status}
}

func (p *plugin) historyCommand() *cobra.Command {
	var o historyOptions
	command := &cobra.Command{
		Use:   "history [NAME]",
		Short: "Show who ran what, also on clusters that are gone",
		Long: `Show who ran what, also on clusters that are gone. NAME may also be that of a run.
-o json shows each record in full, with the job's ID in Ray.`,
		Example: `  kubectl rayguard history
  kubectl rayguard history demo --user alice --since 7d
  kubectl rayguard history -A --outcome Failed -o json`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE:              p.online(func(ctx context.Context, args []string) error { return p.history(ctx, o, args) }),
	}
	p.addAllNamespacesFlag(command, "show the runs of every namespace")
	command.Flags().StringVar(&o.user, "user", "", "show only this user's runs")
	command.Flags().StringVar(&o.outcome, "outcome", "", "show only the runs with this outcome, such as Failed")
	addDurationFlag(command, &o.since, "since", 0, "show only the runs that went on in this period, such as 7d")
	p.addOutputFlag(command)
	command.AddCommand(p.historyLogsCommand())
	return command
}

func (p *plugin) history(ctx context.Context, o historyOptions, args []string) (err error) {
	isAsked := func(outcome v1alpha1.Outcome) bool { return strings.EqualFold(o.outcome, string(outcome)) }
	if o.outcome != "" && !slices.ContainsFunc(outcomes, isAsked) {
		return usageError{fmt.Errorf("--outcome is %q: use one of %v", o.outcome, outcomes)}
	}
	var target names.Target
	if len(args) > 0 {
		target, err = parseTarget(args[0], "")
	}
	if err != nil {
		return err
	}
	runs, err := p.listRuns(ctx)
	if apierrors.IsForbidden(err) {
		p.note("With only a grant, read the history on the home page.")
	}
	if err != nil {
		return err
	}

	report := historyReport{Runs: []runRow{}, NotRecorded: append([]string{history.NotRecorded}, p.unrecordedClusters(ctx)...)}
	for i := range runs {
		run := &runs[i]
		report.From = run.Spec.Started
		run.Status.LastCounted = nil
		run.Status.Counts = slices.DeleteFunc(run.Status.Counts, func(count v1alpha1.RunCount) bool { return !o.covers(count.User, count.Last) })
		if len(run.Status.Counts) > 0 || (o.matches(run) && isOn(run, target)) {
			report.Runs = append(report.Runs, *rowOf(run))
		}
	}
	if similar := o.similarUsers(runs); len(report.Runs) == 0 && len(similar) > 0 {
		p.note("--user takes a whole name, such as %s.", strings.Join(similar, " or "))
	}
	return show(p, report, func() { p.printHistory(report) })
}

// listRuns returns the newest first.
func (p *plugin) listRuns(ctx context.Context) (runs []v1alpha1.RayRun, err error) {
	const perPage = 2000
	for next, first := "", true; first || next != ""; first = false {
		var page v1alpha1.RayRunList
		if err := p.client.List(ctx, &page, client.InNamespace(p.namespace), client.Limit(perPage), client.Continue(next)); err != nil {
			return nil, err
		}
		runs = append(runs, page.Items...)
		next = page.Continue
	}
	slices.SortFunc(runs, history.NewestFirst)
	return runs, nil
}

// covers takes when a user's runs ended, which is zero while one goes on.
func (o historyOptions) covers(user string, ended metav1.Time) bool {
	return (o.user == "" || user == o.user) && (o.since == 0 || ended.IsZero() || time.Since(ended.Time) <= o.since)
}

func (o historyOptions) matches(run *v1alpha1.RayRun) bool {
	hasOutcome := o.outcome == "" || strings.EqualFold(o.outcome, string(run.Status.Outcome))
	return run.Spec.Type != v1alpha1.RunSummary && hasOutcome && o.covers(run.Spec.User, run.Status.Ended)
}

func (o historyOptions) similarUsers(runs []v1alpha1.RayRun) []string {
	users := sets.New[string]()
	for _, run := range runs {
		if o.user != "" && run.Spec.User != o.user && strings.Contains(run.Spec.User, o.user) {
			users.Insert(run.Spec.User)
		}
	}
	return sets.List(users)
}

// isOn is true of every run for an empty target, and of the run that has the target's name.
func isOn(run *v1alpha1.RayRun, target names.Target) bool {
	isItsRayJob := target.Resource == names.RayJobs && target.Name == run.Spec.RayJob
	return target.Name == "" || target.Name == run.Name || isItsRayJob || slices.Contains(history.Objects(run), target.Object())
}

// unrecordedClusters says which policies leave runs without a record now, as far as the user may see.
func (p *plugin) unrecordedClusters(ctx context.Context) []string {
	var accesses v1alpha1.RayAccessList
	if err := p.client.List(ctx, &accesses, client.InNamespace(p.namespace)); err != nil {
		return []string{"Whether a policy turns the record off is not known: " + err.Error()}
	}
	found := sets.New[string]()
	for _, access := range accesses.Items {
		for _, weaker := range access.Status.WeakerSettings {
			if slices.Contains([]string{"dashboard.proxy", "history.keepFor", "network.enabled", "network.trustNamespace", "network.peers.dashboard"}, weaker.Field) {
				found.Insert(fmt.Sprintf("In %s, runs may have no record, because of the policy's %s.", access.Namespace, weaker.Field))
			}
		}
	}
	return sets.List(found)
}

func (p *plugin) printHistory(report historyReport) {
	var cells [][]string
	for _, row := range report.Runs {
		name := p.nameOf(row.Namespace, row.Name)
		for _, count := range row.Counts {
			what := fmt.Sprintf("%d runs past the limit, until %s", count.Count, formatTime(count.Last))
			cells = append(cells, []string{name, formatTime(count.First), count.User, "", "", what, ""})
		}
		if row.Type != v1alpha1.RunSummary {
			cells = append(cells, []string{name, formatTime(row.Started), row.who(), row.Cluster, string(row.Outcome), row.what(), row.why()})
		}
	}
	if len(cells) > 0 {
		p.printTable([]string{"RUN", "STARTED", "USER", "CLUSTER", "OUTCOME", "WHAT", "WHY"}, cells)
	} else {
		p.note("No such run is on record in %s.", cmp.Or(p.namespace, "any namespace"))
	}
	if !report.From.IsZero() {
		p.note("The records go back to %s.", formatTime(report.From))
	}
	p.note("%s", strings.Join(report.NotRecorded, "\n"))
}

func (r runRow) who() string {
	if r.Key != "" && !accesskey.IsTemporary(r.Key) {
		return r.User + " (key " + r.Key + ")"
	}
	return cmp.Or(r.User, "(not known)")
}

func (r runRow) what() string {
	if r.Type == v1alpha1.RunSession {
		return "ray://"
	}
	if r.EditedTo != "" {
		return "edited by someone to: " + shorten(r.EditedTo, 40)
	}
	return shorten(r.Entrypoint, 60)
}

func (r runRow) why() string {
	if r.StoppedBy != "" {
		return "stopped by " + r.StoppedBy
	}
	return shorten(history.Why(&v1alpha1.RayRun{Status: r.RayRunStatus}), 100)
}

func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}
