// Package endpoint finds a way from a user's machine, or from a pod, to a Ray cluster.
package endpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/connector"
)

const probeTimeout = 10 * time.Second

// Cluster is a Ray cluster as one user sees it.
type Cluster struct {
	Config *rest.Config
	Client client.Client
	Access *v1alpha1.RayAccess
	// Target is what the user named: the cluster, or its parent.
	Target     names.Target
	Credential Credential
	// Direct goes round the proxy.
	Direct bool
	// CAFile holds more CAs for the dashboard's URL.
	CAFile string
	// Validity is the life of a client certificate.
	Validity time.Duration
	// Warn tells the user something before it happens.
	Warn func(format string, args ...any)
}

// Endpoint leads to the cluster.
type Endpoint struct {
	connector.Remote
	// Description completes "the cluster is reached".
	Description string
	// DashboardErr is set if only the published ports can be reached.
	DashboardErr error
	// ThroughProxy is false for a way that leads to no published port.
	ThroughProxy bool
	// TokenMode is whether Ray demands its own token. RayToken is that token where no proxy adds it.
	TokenMode bool
	RayToken  string

	// release is nil unless a key was made.
	release func()
}

// Close removes what was stored for this endpoint.
func (e Endpoint) Close() {
	if e.release != nil {
		e.release()
	}
}

// Find goes through the proxy, which checks and logs each request. It goes round it only under Direct.
func (c Cluster) Find(ctx context.Context) (Endpoint, error) {
	if c.Direct {
		endpoint, err := c.toHead(ctx)
		if err != nil {
			return Endpoint{}, fmt.Errorf("--direct cannot forward a port to the head: %w", err)
		}
		return endpoint, nil
	}
	endpoint, err := c.throughProxy(ctx)
	if err == nil || isRefusal(err) {
		return endpoint, err
	}
	return Endpoint{}, fmt.Errorf("the proxy cannot be used: %w\n"+
		"If you may forward ports to the head, --direct goes round the proxy. Nothing that you do is audited then", err)
}

// isRefusal reports whether the proxy has refused the user, which no other way or credential would change.
func isRefusal(err error) bool {
	_, refused := errors.AsType[*connector.Refusal](err)
	return refused
}

// reports says whether a condition of the RayAccess has one of these reasons.
func (c Cluster) reports(conditionType string, reasons ...string) bool {
	condition := meta.FindStatusCondition(c.Access.Status.Conditions, conditionType)
	return condition != nil && slices.Contains(reasons, condition.Reason)
}
