package rayspec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Ray's default ports.
const (
	DefaultGCSPort       = 6379
	DefaultDashboardPort = 8265
	DefaultClientPort    = 10001
	DefaultServePort     = 8000
	DefaultMetricsPort   = 8080
	DefaultAgentPort     = 52365

	autoscalerMetricsPort = 44217
	dashboardMetricsPort  = 44227

	firstWorkerPort = 10002
	lastWorkerPort  = 19999
	// The client server starts a process for each session.
	firstSessionPort = 23000
	lastSessionPort  = 23999
	// Linux hands out these to a process that asks for any port, as the raylet does.
	firstRandomPort = 32768
	lastPort        = 65535
)

// ClientPortName is KubeRay's name for the client port.
const ClientPortName = "client"

// Start parameters that pin a port through which Ray can be made to run code.
var internalPortParams = []string{
	"node-manager-port", "object-manager-port", "dashboard-agent-grpc-port", "runtime-env-agent-port",
}

var codePortParams = append([]string{
	"dashboard-port", "ray-client-server-port", "port", "dashboard-agent-listen-port", "min-worker-port", "max-worker-port", "worker-port-list",
}, internalPortParams...)

// Ports are the ports that a cluster's pods listen on.
type Ports struct {
	Dashboard, Client, GCS, Agent int32
	// These never include a fixed port that runs code, whatever name the cluster gives to that port.
	HeadServe, WorkerServe, HeadMetrics, WorkerMetrics []int32

	// guarded are Ray's single ports, sorted.
	guarded []int32
	// everywhere are those of them that are on every node, not only on the head.
	everywhere []int32
	// workerRanges are the ports of Ray's worker processes.
	workerRanges []CodePorts
	amongWorkers []int32
	// unreadable is a start parameter whose port is not a plain number.
	unreadable string
}

// CodePorts is a port or a range through which Ray runs code.
type CodePorts struct {
	Name        string
	First, Last int32
}

func singlePort(name string, port int32) CodePorts {
	return CodePorts{Name: name, First: port, Last: port}
}

func (c CodePorts) contains(port int32) bool { return c.First <= port && port <= c.Last }

// RandomPorts is the range from which Ray's agents take theirs. TLS does not cover all of them.
var RandomPorts = CodePorts{Name: "the random ports", First: firstRandomPort, Last: lastPort}

// Code lists the ports through which the head, or a worker, runs code.
func (p Ports) Code(head bool) []CodePorts {
	code := append([]CodePorts{
		singlePort(fmt.Sprint("the mesh port ", AmbientPort), AmbientPort),
		singlePort(fmt.Sprint("the mesh port ", LinkerdPort), LinkerdPort),
		RandomPorts,
	}, p.workerRanges...)
	for _, port := range p.everywhere {
		code = append(code, singlePort(fmt.Sprint("the agent port ", port), port))
	}
	if !head {
		return code
	}
	code = append(code,
		singlePort("the dashboard", p.Dashboard),
		singlePort("the client port", p.Client),
		singlePort("the GCS", p.GCS),
		CodePorts{Name: "the client sessions' ports", First: firstSessionPort, Last: lastSessionPort},
	)
	named := sets.New(p.Dashboard, p.Client, p.GCS, AmbientPort, LinkerdPort).Insert(p.everywhere...)
	for _, port := range p.guarded { // A command may have moved them.
		if !named.Has(port) {
			code = append(code, singlePort(fmt.Sprint("port ", port), port))
		}
	}
	return code
}

// IsRays reports whether port is one of those that Ray runs code through, and that have a fixed number.
func (p Ports) IsRays(port int32) bool {
	_, found := slices.BinarySearch(p.guarded, port)
	return found
}

// CannotOpen says why port must stay closed, and what to do instead. It is empty for a port that may be opened.
func (p Ports) CannotOpen(port int32) string {
	inRange := slices.IndexFunc(p.workerRanges, func(r CodePorts) bool { return r.contains(port) })
	switch {
	case p.IsRays(port):
		return "Ray runs code through that port; give its callers the label rayguard.io/connect instead"
	case port == AmbientPort || port == LinkerdPort:
		return "a service mesh passes that port on to all others; choose another"
	case p.unreadable != "":
		return "it may be the port in " + p.unreadable + ", which rayguard cannot read; write that as a plain number"
	case inRange >= 0:
		return fmt.Sprintf("Ray's workers run code on %d to %d; "+
			"choose a port below %d, or narrow that range with min-worker-port and max-worker-port",
			p.workerRanges[inRange].First, p.workerRanges[inRange].Last, DefaultClientPort)
	case port >= firstRandomPort || (firstSessionPort <= port && port <= lastSessionPort):
		return fmt.Sprintf("Ray may pick that port to run code through; choose a port below %d", DefaultClientPort)
	default:
		return ""
	}
}

// AmongWorkers lists the ports of Serve and of metrics that Ray may give to a worker first.
func (p Ports) AmongWorkers() []int32 { return p.amongWorkers }

// portsOf reads the ports from start parameters and the declared container ports. Of others, it only guards those that run code.
func portsOf(head Group, workers, others []Group) Ports {
	ports := Ports{
		Dashboard:   head.Port("dashboard-port", DefaultDashboardPort),
		Client:      head.Port("ray-client-server-port", DefaultClientPort),
		GCS:         head.Port("port", DefaultGCSPort),
		Agent:       head.Port("dashboard-agent-listen-port", DefaultAgentPort),
		HeadServe:   head.servePorts(),
		HeadMetrics: []int32{head.Port("metrics-export-port", DefaultMetricsPort), autoscalerMetricsPort, dashboardMetricsPort},
	}
	if starts := CommandParams(head.Ray()); len(starts) == 1 { // This is where a test must look for TLS.
		ports.Client = Group{Params: starts[0]}.Port("ray-client-server-port", ports.Client)
	}
	// The defaults stay closed too: a container's own command may ignore rayStartParams.
	ports.guarded = []int32{
		ports.Dashboard, ports.Client, ports.GCS,
		DefaultDashboardPort, DefaultClientPort, DefaultGCSPort, DefaultAgentPort,
	}
	for _, group := range slices.Concat([]Group{head}, workers, others) {
		for _, params := range group.AllParams() {
			ports.guard(Group{Params: params})
		}
	}
	ports.guarded = distinct(ports.guarded)
	ports.everywhere = distinct(ports.everywhere)
	for _, group := range workers {
		ports.WorkerServe = append(ports.WorkerServe, group.servePorts()...)
		ports.WorkerMetrics = append(ports.WorkerMetrics, group.Port("metrics-export-port", DefaultMetricsPort))
	}
	return ports
}

// withServe adds more ports of Ray Serve, and leaves out of Serve's and the metrics' ports those that run code.
func (p Ports) withServe(more []int32) Ports {
	more = slices.DeleteFunc(slices.Clone(more), func(port int32) bool { return p.CannotOpen(port) != "" })
	p.HeadServe = slices.Concat(p.HeadServe, more)
	// Serve listens on the same ports on every node, but often only the head declares them.
	p.WorkerServe = slices.Concat(p.WorkerServe, p.HeadServe)
	for _, list := range []*[]int32{&p.HeadServe, &p.WorkerServe, &p.HeadMetrics, &p.WorkerMetrics} {
		sorted := slices.Sorted(slices.Values(*list))
		*list = slices.DeleteFunc(slices.Compact(sorted), p.IsRays)
	}
	outsideWorkerRanges := func(port int32) bool {
		return !slices.ContainsFunc(p.workerRanges, func(r CodePorts) bool { return r.contains(port) })
	}
	skip := func(port int32) bool {
		return port == autoscalerMetricsPort || port == dashboardMetricsPort || outsideWorkerRanges(port)
	}
	serveAndMetrics := slices.Concat(p.WorkerServe, p.Metrics())
	p.amongWorkers = distinct(slices.DeleteFunc(serveAndMetrics, skip))
	return p
}

// Metrics returns the metrics ports of the head and of the workers.
func (p Ports) Metrics() []int32 { return slices.Concat(p.HeadMetrics, p.WorkerMetrics) }

// guard adds the ports on which a node runs code that is started with these parameters.
func (p *Ports) guard(start Group) {
	own := []int32{start.Port("dashboard-agent-listen-port", DefaultAgentPort)}
	for _, param := range internalPortParams {
		own = append(own, start.Port(param, 0))
	}
	add := func(list *[]int32, ports ...int32) {
		for _, port := range ports {
			if port != 0 {
				*list = append(*list, port)
			}
		}
	}
	add(&p.everywhere, own...)
	add(&p.guarded, own...)
	add(&p.guarded, start.Port("dashboard-port", 0), start.Port("ray-client-server-port", 0), start.Port("port", 0))
	p.addWorkerRange(workerRangeOf(start))
	for _, param := range codePortParams {
		for entry := range strings.FieldsFuncSeq(start.Params[param], func(c rune) bool { return c == ',' }) {
			if parsePort(entry) == 0 && !isZero(entry) {
				p.unreadable = cmp.Or(p.unreadable, param)
			}
		}
	}
}

// workerRangeOf returns the ports that a node started with these parameters may give to its worker processes.
func workerRangeOf(start Group) CodePorts {
	workers := CodePorts{
		Name:  "the workers' ports",
		First: start.Port("min-worker-port", firstWorkerPort),
		Last:  start.Port("max-worker-port", lastWorkerPort),
	}
	if isZero(start.Params["max-worker-port"]) {
		workers.Last = lastPort
	}
	for entry := range strings.SplitSeq(start.Params["worker-port-list"], ",") {
		if port := parsePort(entry); port != 0 {
			workers.First = min(workers.First, port)
			workers.Last = max(workers.Last, port)
		}
	}
	return workers
}

// addWorkerRange widens the last range once there are many, which can only close more.
func (p *Ports) addWorkerRange(workers CodePorts) {
	const maxRanges = 16
	switch {
	case slices.Contains(p.workerRanges, workers):
	case len(p.workerRanges) < maxRanges:
		p.workerRanges = append(p.workerRanges, workers)
	default:
		last := &p.workerRanges[maxRanges-1]
		last.First = min(last.First, workers.First)
		last.Last = max(last.Last, workers.Last)
	}
}

// isZero reports whether a parameter leaves the choice to Ray.
func isZero(text string) bool { return strings.Trim(text, `"' `) == "0" }

// Port reads a start parameter.
func (g Group) Port(param string, fallback int32) int32 {
	return cmp.Or(parsePort(g.Params[param]), fallback)
}

func (g Group) servePorts() []int32 {
	var ports []int32
	movesHTTP := false
	for _, port := range g.Ray().Ports {
		namedForServe := strings.HasPrefix(port.Name, "serve") && !strings.HasPrefix(port.Name, "server")
		if namedForServe && port.ContainerPort > 0 && port.ContainerPort <= lastPort {
			ports = append(ports, port.ContainerPort)
			movesHTTP = movesHTTP || port.Name == "serve"
		}
	}
	if !movesHTTP {
		ports = append(ports, DefaultServePort)
	}
	return ports
}

// HeadServiceHas reports whether KubeRay's head Service carries port.
func HeadServiceHas(spec *rayv1.RayClusterSpec, port int32) bool {
	custom := ptr.Deref(spec.HeadGroupSpec.HeadService, corev1.Service{}).Spec.Ports
	if slices.ContainsFunc(custom, func(p corev1.ServicePort) bool { return p.Port == port }) {
		return true
	}
	declared := Head(spec).Ray().Ports
	if len(declared) == 0 {
		return port == DefaultClientPort || port == DefaultDashboardPort
	}
	return slices.ContainsFunc(declared, func(p corev1.ContainerPort) bool { return p.ContainerPort == port })
}
