package home

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/history"
	"github.com/rayguard/rayguard/internal/kube/auth"
	"github.com/rayguard/rayguard/internal/proxy/page"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// Records is where the RayRuns are read.
type Records func(namespace string) ([]v1alpha1.RayRun, error)

// historyView is what history.html shows.
type historyView struct {
	frame
	Namespace string
	// Namespaces is empty for a user who must type one.
	Namespaces  []string
	Runs        []*v1alpha1.RayRun
	Since       metav1.Time
	NotRecorded string
}

// ShowHistory shows one namespace's runs. It writes nothing if it returns an error.
func (home *Home) ShowHistory(w http.ResponseWriter, r *http.Request, visitor Visitor, records Records) error {
	ctx := r.Context()
	if err := home.hints.wait(ctx); err != nil {
		return fmt.Errorf("listing the roles and their bindings: %w", err)
	}
	asking := home.visitBy(visitor.User)
	shown := historyView{frame: frame{Visitor: visitor, Title: "Who ran what", Search: searchOf(r)}, NotRecorded: history.NotRecorded}
	everywhere, err := asking.may(ctx, toView, metav1.NamespaceAll, names.RayClusters)
	shown.chooseNamespace(r.URL.Query().Get("namespace"), slices.Sorted(maps.Keys(asking.bound)), everywhere)
	var runs []*v1alpha1.RayRun
	if err == nil && shown.Namespace != "" {
		runs, err = asking.in(shown.Namespace).readable(ctx, records)
	}
	if err != nil {
		return err
	}

	if len(runs) > 0 {
		shown.Since = runs[len(runs)-1].Spec.Started
	}
	words := strings.Fields(strings.ToLower(shown.Search))
	runs = slices.DeleteFunc(runs, func(run *v1alpha1.RayRun) bool { return !hasAll(searchTextOf(run), words) })
	shown.turnTo(r.URL, len(runs))
	shown.Runs = runs[shown.First-1 : shown.Last]
	shown.Nonce = page.StartHTML(w, http.StatusOK)
	_ = layout.ExecuteTemplate(w, "history.html", shown) // An error here means that the browser has gone.
	return nil
}

func (v *historyView) chooseNamespace(asked string, bound []string, mayViewAll bool) {
	if len(validation.IsDNS1123Label(asked)) == 0 {
		v.Namespace = asked
	} else if len(bound) > 0 {
		v.Namespace = bound[0]
	}
	if !mayViewAll && slices.Contains(bound, v.Namespace) {
		v.Namespaces = bound
	}
}

// readable returns the namespace's runs that the user may see, the newest first. A stranger causes no listing.
func (r *namespaceReview) readable(ctx context.Context, records Records) (runs []*v1alpha1.RayRun, err error) {
	if r.bound[r.namespace] == nil && !r.allows(ctx, toView, rayResources) {
		return nil, r.err
	}
	all, err := records(r.namespace)
	slices.SortFunc(all, history.NewestFirst)
	for i := range all {
		if r.allows(ctx, toView, history.Objects(&all[i])) {
			runs = append(runs, &all[i])
		}
	}
	return runs, cmp.Or(err, r.err)
}

// MayRead reports whether user may read the dashboard of a run's cluster.
func (home *Home) MayRead(ctx context.Context, user *auth.User, run *v1alpha1.RayRun) (bool, error) {
	for _, object := range history.Objects(run) {
		if allowed, err := home.reviewer.Allowed(ctx, user, auth.OnRay(run.Namespace, object, toView)); allowed || err != nil {
			return allowed, err
		}
	}
	return false, nil
}

func searchTextOf(run *v1alpha1.RayRun) string {
	spec := run.Spec
	words := []string{
		run.Name, string(spec.Type), spec.User, spec.Key, spec.Cluster, spec.Parent, spec.RayJob, spec.SubmissionID, spec.Entrypoint,
		string(run.Status.Outcome), run.Status.EditedTo, run.Status.Reported.Message, spec.Started.UTC().Format(time.DateOnly),
	}
	for _, count := range run.Status.Counts {
		words = append(words, count.User)
	}
	return strings.ToLower(strings.Join(words, " "))
}
