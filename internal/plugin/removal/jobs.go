package removal

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

// A tenant's head answers, so the answer is bounded.
const (
	maxJobListBytes = 256 << 20
	jobListTimeout  = 30 * time.Second
)

// JobsOf asks a cluster for the jobs that user submitted, and that have not ended.
func JobsOf(ctx context.Context, user string, cluster *v1alpha1.RayAccess, remote connector.Remote) (running []Item, _ error) {
	ctx, cancel := context.WithTimeout(ctx, jobListTimeout)
	defer cancel()
	response, err := connector.Get(ctx, remote.Transport, remote.URL.JoinPath("api/jobs/"))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the cluster answered %s", response.Status)
	}

	var jobs []struct {
		ID       string            `json:"submission_id"`
		Status   string            `json:"status"`
		Metadata map[string]string `json:"metadata"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxJobListBytes)).Decode(&jobs); err != nil {
		return nil, fmt.Errorf("its list of jobs cannot be read: %w", err)
	}
	for _, job := range jobs {
		if job.Metadata[names.JobSubmittedBy] == user && (job.Status == "PENDING" || job.Status == "RUNNING") {
			remedy := fmt.Sprintf("kubectl rayguard exec %s -n %s -- ray job stop -- %s", cluster.Name, cluster.Namespace, connector.ShellQuote(job.ID))
			running = append(running, Item{Kind: "Job", Namespace: cluster.Namespace, Name: cluster.Name + "/" + job.ID, Remedy: remedy})
		}
	}
	return running, nil
}
