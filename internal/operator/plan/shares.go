package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// maxEndedJobs bounds the routes that only say how a job has ended.
const maxEndedJobs = 100

// Claim is what one object needs of the routes that its namespace may have in the operator's namespace.
type Claim struct {
	Target names.Target
	Routes int
	// Ended is set for a RayJob that has ended and has no cluster.
	Ended bool
	// Since is when it was created, or when it ended.
	Since time.Time
}

// Shares says of each object with a claim whether it gets its routes.
type Shares map[names.Target]bool

// ClaimOf takes the clusters that the object owns. An object that is nil, or is being deleted, claims nothing.
func ClaimOf(obj client.Object, owned []string) Claim {
	if obj == nil || obj.GetDeletionTimestamp() != nil {
		return Claim{}
	}
	claim := Claim{Target: rayspec.TargetOf(obj), Routes: len(rayspec.PublishedNames(obj)), Since: obj.GetCreationTimestamp().Time}
	if claim.Target.Resource != names.RayClusters {
		claim.Routes++ // Its dashboard.
	}
	if job, isJob := obj.(*rayv1.RayJob); isJob && rayspec.JobOutcome(job) != "" && len(owned) == 0 {
		claim.Ended = true
		claim.Since = ptr.Deref(job.Status.EndTime, job.CreationTimestamp).Time
	}
	return claim
}

// ShareOut grants at most limit routes: first to RayServices, then to what else is in use,
// the oldest first, and then to the jobs that ended last.
func ShareOut(claims []Claim, limit int) Shares {
	slices.SortFunc(claims, func(a, b Claim) int {
		byTime := a.Since.Compare(b.Since)
		if a.Ended {
			byTime = -byTime
		}
		return cmp.Or(
			cmp.Compare(a.rank(), b.rank()),
			byTime,
			strings.Compare(a.Target.Name, b.Target.Name),
			strings.Compare(a.Target.Resource, b.Target.Resource),
		)
	})
	shares := Shares{}
	endedJobs := 0
	for _, claim := range claims {
		if claim.Routes == 0 {
			continue
		}
		if claim.Ended {
			endedJobs++
		}
		granted := claim.Routes <= limit && endedJobs <= maxEndedJobs
		if granted {
			limit -= claim.Routes
		}
		shares[claim.Target] = granted
	}
	return shares
}

func (c Claim) rank() int {
	switch {
	case c.Target.Resource == names.RayServices:
		return 0
	case !c.Ended:
		return 1
	default:
		return 2
	}
}
