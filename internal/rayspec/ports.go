package rayspec

import (
	"slices"
	"strconv"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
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
)

// ClientPortName is KubeRay's name for the client port.
const ClientPortName = "client"

// Start parameters that pin a port through which Ray can be made to run code.
var internalPortParams = []string{
	"node-manager-port", "object-manager-port", "dashboard-agent-grpc-port", "runtime-env-agent-port",
}

// Ports are the ports that a cluster's pods listen on.
type Ports struct {
	Dashboard, Client, GCS, Agent int32
	// These never include a port that runs code, whatever name the cluster gives to that port.
	HeadServe, WorkerServe, HeadMetrics, WorkerMetrics []int32
}

// PortsOf reads the ports from rayStartParams and the declared container ports.
func PortsOf(spec *rayv1.RayClusterSpec) Ports {
	groups := Groups(spec)
	head := groups[0]
	ports := Ports{
		Dashboard:   head.port("dashboard-port", DefaultDashboardPort),
		Client:      head.port("ray-client-server-port", DefaultClientPort),
		GCS:         head.port("port", DefaultGCSPort),
		Agent:       head.port("dashboard-agent-listen-port", DefaultAgentPort),
		HeadServe:   head.servePorts(),
		HeadMetrics: []int32{head.port("metrics-export-port", DefaultMetricsPort), autoscalerMetricsPort, dashboardMetricsPort},
	}
	// The defaults stay closed too: a container's own command may ignore rayStartParams.
	guarded := []int32{
		ports.Dashboard, ports.Client, ports.GCS,
		DefaultDashboardPort, DefaultClientPort, DefaultGCSPort, DefaultAgentPort,
	}
	for i, group := range groups {
		guarded = append(guarded, group.port("dashboard-agent-listen-port", DefaultAgentPort))
		for _, param := range internalPortParams {
			guarded = append(guarded, group.port(param, 0))
		}
		if i > 0 {
			ports.WorkerServe = append(ports.WorkerServe, group.servePorts()...)
			ports.WorkerMetrics = append(ports.WorkerMetrics, group.port("metrics-export-port", DefaultMetricsPort))
		}
	}
	// Serve listens on the same ports on every node, but often only the head declares them.
	ports.WorkerServe = append(ports.WorkerServe, ports.HeadServe...)
	for _, list := range []*[]int32{&ports.HeadServe, &ports.WorkerServe, &ports.HeadMetrics, &ports.WorkerMetrics} {
		slices.Sort(*list)
		*list = slices.DeleteFunc(slices.Compact(*list), func(port int32) bool { return slices.Contains(guarded, port) })
	}
	return ports
}

func (g Group) port(param string, fallback int32) int32 {
	if port, err := strconv.ParseUint(strings.Trim(g.Params[param], `"' `), 10, 16); err == nil && port > 0 {
		return int32(port)
	}
	return fallback
}

func (g Group) servePorts() []int32 {
	var ports []int32
	movesHTTP := false
	for _, port := range g.Ray().Ports {
		if strings.HasPrefix(port.Name, "serve") && !strings.HasPrefix(port.Name, "server") && port.ContainerPort > 0 && port.ContainerPort < 1<<16 {
			ports = append(ports, port.ContainerPort)
			movesHTTP = movesHTTP || port.Name == "serve"
		}
	}
	if !movesHTTP {
		ports = append(ports, DefaultServePort)
	}
	return ports
}

// HeadServicePort reports whether KubeRay's head Service carries port, and its name there.
func HeadServicePort(spec *rayv1.RayClusterSpec, port int32) (name string, carried bool) {
	declared := Head(spec).Ray().Ports
	for _, candidate := range declared {
		if candidate.ContainerPort == port {
			return candidate.Name, true
		}
	}
	if custom := spec.HeadGroupSpec.HeadService; custom != nil {
		for _, candidate := range custom.Spec.Ports {
			if candidate.Port == port {
				return candidate.Name, true
			}
		}
	}
	if len(declared) > 0 {
		return "", false
	}
	name, carried = map[int32]string{DefaultClientPort: ClientPortName, DefaultDashboardPort: "dashboard"}[port]
	return name, carried
}
