package history

import (
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

// MaxInAll bounds the records of all namespaces together, which protects etcd.
const MaxInAll = 100_000

const (
	maxUsersInSummary = 200
	others            = "(others)"
)

// FairShare returns the most that one namespace may keep, so that all together stay within total. Only the largest lose any.
func FairShare(counts []int, total int) int {
	slices.Sort(counts)
	for i, count := range counts {
		if share := total / (len(counts) - i); count > share {
			return share
		}
		total -= count
	}
	return math.MaxInt
}

// ExpiresAt is when a record is deleted. A Summary lasts as long as the last run of its day would have.
func ExpiresAt(run *v1alpha1.RayRun, keepFor time.Duration) time.Time {
	if run.Spec.Type == v1alpha1.RunSummary {
		keepFor += 24 * time.Hour
	}
	return run.Spec.Started.Add(keepFor)
}

// DayOf is the start of a record's day, in UTC.
func DayOf(run *v1alpha1.RayRun) time.Time { return run.Spec.Started.UTC().Truncate(24 * time.Hour) }

// Surplus picks the records past limit. It takes them from the user and day with the most, and from the middle of those,
// so that a flood thins only itself. Records that a proxy or the operator still has to complete go last.
func Surplus(runs []v1alpha1.RayRun, limit int) (surplus []v1alpha1.RayRun) {
	runs = slices.DeleteFunc(slices.Clone(runs), func(run v1alpha1.RayRun) bool { return run.Spec.Type == v1alpha1.RunSummary })
	slices.SortFunc(runs, func(a, b v1alpha1.RayRun) int { return NewestFirst(b, a) })
	type group struct {
		user string
		day  time.Time
	}
	var groups [][]v1alpha1.RayRun
	places := map[group]int{}
	for _, run := range runs {
		key := group{user: run.Spec.User, day: DayOf(&run)}
		if strings.HasPrefix(key.user, CertificatePrefix) {
			key.user = CertificatePrefix
		}
		if _, known := places[key]; !known {
			places[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[places[key]] = append(groups[places[key]], run)
	}

	for range len(runs) - limit {
		largest := 0
		for i := range groups {
			if len(groups[i]) >= len(groups[largest]) { // Of equals the newest, so that many accounts cannot push out the past.
				largest = i
			}
		}
		place := leastMissed(groups[largest])
		surplus = append(surplus, groups[largest][place])
		groups[largest] = slices.Delete(groups[largest], place, place+1)
	}
	return surplus
}

// leastMissed returns the place of the complete record that is nearest before the middle, or else the middle.
func leastMissed(runs []v1alpha1.RayRun) int {
	middle := len(runs) / 2
	for place := middle; place > 0; place-- {
		if !IsRunning(&runs[place]) && runs[place].Labels[LabelFollowedBy] == "" {
			return place
		}
	}
	return middle
}

// NewSummary returns an empty one for the day of run.
func NewSummary(run *v1alpha1.RayRun) *v1alpha1.RayRun {
	day := DayOf(run)
	return &v1alpha1.RayRun{
		ObjectMeta: metav1.ObjectMeta{Namespace: run.Namespace, Name: "summary-" + day.Format(time.DateOnly)},
		Spec:       v1alpha1.RayRunSpec{Type: v1alpha1.RunSummary, Started: metav1.NewTime(day)},
	}
}

// Count adds runs to their day's summary, but for those that it has just counted.
func Count(summary *v1alpha1.RayRun, runs []v1alpha1.RayRun) {
	status := &summary.Status
	counted := sets.New(status.LastCounted...)
	status.LastCounted = nil
	for _, run := range runs {
		status.LastCounted = append(status.LastCounted, run.UID)
		if counted.Has(run.UID) {
			continue
		}
		count := countFor(status, run.Spec.User)
		count.Count++
		if count.First.IsZero() || run.Spec.Started.Before(&count.First) {
			count.First = run.Spec.Started
		}
		if count.Last.Before(&run.Spec.Started) {
			count.Last = run.Spec.Started
		}
	}
}

func countFor(status *v1alpha1.RayRunStatus, user string) *v1alpha1.RunCount {
	place := slices.IndexFunc(status.Counts, func(count v1alpha1.RunCount) bool { return count.User == user })
	switch {
	case place >= 0:
		return &status.Counts[place]
	case len(status.Counts) >= maxUsersInSummary && user != others:
		return countFor(status, others)
	default:
		status.Counts = append(status.Counts, v1alpha1.RunCount{User: user})
		return &status.Counts[len(status.Counts)-1]
	}
}
