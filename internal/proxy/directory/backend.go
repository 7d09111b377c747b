// Package directory knows what a proxy serves under each host name, and where its pods are.
//
// A Shared proxy reads one RayGuardSite for each host. Routes only route, and where nothing is exposed, an ExternalName Service
// gives a host its name in DNS. Ray's token is encrypted into the site, so the proxy needs no right to read Secrets.
//
// The site of a RayJob, a RayService or a published port only names the active cluster. It forwards nothing until that cluster is
// isolated and has its own site.
//
// Pods call a Shared proxy at /clusters/NAMESPACE/NAME or /owners/NAMESPACE/RESOURCE/NAME, where cookies do not count. Below either,
// /.rayguard/apps/NAME/ is a published port.
package directory

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/webguard"
)

// Backend is what the proxy serves under one host name: whose it is, the right that it takes, and how to talk to it.
type Backend struct {
	// Name is the cluster's. For a parent that has none, it is Target's Argument.
	Namespace, Name string
	// Target is the cluster, or the parent through whose address it is reached.
	Target names.Target
	// UID is Target's. It is empty under a Dedicated proxy, whose keys already tell a cluster from its predecessor.
	UID   string
	Phase Phase
	// Trouble is why it has failed, or why a job has.
	Trouble v1alpha1.Trouble
	// IsUncovered is set for a RayJob without a site, in a namespace of which the proxy serves nothing.
	IsUncovered bool
	// HasHead is set if a head pod exists.
	HasHead bool
	// ToResume is the object whose spec.suspend holds it up.
	ToResume names.Target
	// PastShare is set if the proxy has left out some of the namespace's pods or sites.
	PastShare bool

	Right Right
	// Address is HOST:PORT, or empty while there is no head.
	Address string
	// TLS is set if Address demands the certificate in Client, and shows one from the same CA.
	TLS bool
	// Headers lists the request headers that pass.
	Headers webguard.Headers
	// RayToken is sent along where Ray's own token mode demands it.
	RayToken string
	// ShowsSecrets lets callers who may only read see runtime_env.
	ShowsSecrets bool
	// IsRecorded is set if each run gets a RayRun, which names ClusterUID and Parent.
	IsRecorded bool
	ClusterUID types.UID
	Parent     string

	Client ClientPort

	// App is nil for the dashboard.
	App *App
	// JobEnd is nil unless Target is a RayJob that has ended. Its LogsURL is filled in.
	JobEnd *v1alpha1.SiteDestination
}

// App is a published port.
type App struct {
	Name string
	// Published names all of the cluster's published ports. Name may not be among them.
	Published []string
	// Endpoints are HOST:PORT of the pods that are ready to serve.
	Endpoints []string
	// Origins are the web pages that may call it.
	Origins []string
}

// Phase is how far a backend has come. It is empty under a Dedicated proxy, which cannot tell.
type Phase string

// The phases.
const (
	// Waiting has no head pod yet.
	Waiting  Phase = "Waiting"
	Starting Phase = "Starting"
	Running  Phase = "Running"
	// Failing does not come up by itself.
	Failing   Phase = "Failing"
	Suspended Phase = "Suspended"
	// Elsewhere is run by another controller than KubeRay, as in another Kubernetes cluster.
	Elsewhere Phase = "Elsewhere"
)

// The API group, the subresources and the verbs that rights are granted on.
const (
	RayGroup = "ray.io"

	VerbRead  = "get"
	VerbWrite = "create"

	SubresourceDashboard = "dashboard"
	SubresourceApps      = "apps"
)

// ClientPort is the head's port for ray://.
type ClientPort struct {
	// Served is false for a head with certificates of its own.
	Served bool
	// Address is HOST:PORT, or empty while there is no head.
	Address string
	TLS     bool
	// Identity returns the proxy's certificate for this cluster, and its key.
	Identity func() (pki.Identity, []byte)
}

// Right is a subresource in the group ray.io. A caller needs it on any one of Objects, which are written as RESOURCE/NAME.
type Right struct {
	Subresource string
	Objects     []string
}

// dashboardHeaders is all that Ray's dashboard gets. A list of what may pass keeps out every
// credential and every forwarding or identity header, also those that we do not know.
var dashboardHeaders = webguard.NewHeaders(`
	Accept Accept-Encoding Accept-Language Cache-Control Pragma Range Te Expect Connection Upgrade
	Content-Type Content-Length Content-Encoding If-Match If-None-Match If-Modified-Since If-Range
	Sec-Websocket-Key Sec-Websocket-Version Sec-Websocket-Extensions Traceparent Tracestate
	` + /* Ray's own guard against browsers reads these: */ `
	Origin Referer User-Agent Sec-Fetch-Site Sec-Fetch-Mode Sec-Fetch-Dest Sec-Fetch-User
	Access-Control-Request-Method Access-Control-Request-Headers`)

// DashboardOf returns a cluster's dashboard, without its address. parent is rayjobs/NAME, rayservices/NAME or empty.
func DashboardOf(namespace, name, parent string) Backend {
	return Backend{
		Namespace: namespace,
		Name:      name,
		Target:    names.Target{Namespace: namespace, Resource: names.RayClusters, Name: name},
		Right:     Right{Subresource: SubresourceDashboard, Objects: strings.Fields("rayclusters/" + name + " " + parent)},
		Headers:   dashboardHeaders,
	}
}

// Cluster is NAMESPACE/NAME.
func (b Backend) Cluster() string { return b.Namespace + "/" + b.Name }

// Directory holds a proxy's backends by host name.
type Directory interface {
	Lookup(host string) (Backend, bool)

	// LookupTarget returns a dashboard, and LookupApp a published port beside it.
	LookupTarget(target names.Target) (Backend, bool)
	LookupApp(target names.Target, name string) (Backend, bool)
	// LookupRelay takes the host name of a passthrough route.
	LookupRelay(host string) (Backend, bool)
}
