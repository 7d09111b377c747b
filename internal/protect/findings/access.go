package findings

import (
	"fmt"
	"slices"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

// accessWarnings finds what keeps the proxy from the head, or lets callers past it.
func accessWarnings(s Subject) Problems {
	unreachable := slices.Concat(hiddenDashboard(s).AsNotes(), refusedProxy(s), undeclaredPorts(s).AsNotes())
	return slices.Concat(
		exposedService(s).WithReason(v1alpha1.FindingExposedService),
		unreachable.WithReason(v1alpha1.FindingUnreachable),
		madeUpToken(s).WithReason(v1alpha1.FindingTokenModeByDefault))
}

func madeUpToken(s Subject) (found Problems) {
	found.AddIf(s.Cluster.MakesUpAToken(), s.Object.Path.Child("authOptions"),
		"from 2.61 Ray turns token mode on by itself, and this KubeRay does not turn it off, "+
			"so the head refuses the proxy, KubeRay and its own workers; "+
			"set authOptions.mode to token, or set "+rayspec.EnvAuthMode+"=disabled in each Ray container, and restart the cluster")
	return found
}

func exposedService(s Subject) (found Problems) {
	head := s.Object.Path.Child("headGroupSpec")
	serviceType := rayspec.HeadServiceType(s.Object.Spec)
	at := head.Child("serviceType")
	if serviceType != s.Object.Spec.HeadGroupSpec.ServiceType {
		at = head.Child("headService", "spec", "type")
	}
	found.AddIf(rayspec.OpensNodePorts(s.Object.Spec), at,
		fmt.Sprintf("traffic to a %s Service may get past NetworkPolicies and sign-in; "+
			"use ClusterIP and the URLs in kubectl get rayaccess", serviceType))
	if !s.Settings.Network {
		return found.AsNotes()
	}
	return found
}

func hiddenDashboard(s Subject) (found Problems) {
	head := rayspec.Head(s.Object.Spec)
	blocker := head.DashboardBlocker()
	if !s.Settings.Dashboard || blocker == "" {
		return nil
	}
	remedy := "remove " + blocker
	for container := range head.Containers() {
		if rayspec.SignsUsersIn(container) {
			remedy = fmt.Sprintf("keep your own sign-in in the container %.63s, "+
				"or else remove that container and %s together, once the cluster is isolated", container.Name, blocker)
		}
	}
	found.Add(s.Object.Path.Child("headGroupSpec", "rayStartParams").Key(blocker),
		"the proxy cannot reach the dashboard, so there will be no URL and no job API; "+remedy)
	return found
}

func refusedProxy(s Subject) (found Problems) {
	found.AddIf(s.Settings.Dashboard && rayspec.AuthOf(s.Cluster.Ray).KubernetesTokens, s.Object.Path.Child("authOptions", "enableK8sTokenAuth"),
		"Ray will refuse the proxy, which checks Kubernetes tokens itself and never passes them on; remove enableK8sTokenAuth")
	return found
}

// undeclaredPorts finds who would dial a port that the head's Service lacks.
// That works as long as the Service is headless, which is KubeRay's default.
func undeclaredPorts(s Subject) (found Problems) {
	at := s.Object.Path.Child("headGroupSpec", "template", "spec", "containers").Index(0).Child("ports")
	need := func(port int32, name, consequence string) {
		found.AddIf(!rayspec.HeadServiceHas(s.Object.Spec, port), at,
			fmt.Sprintf("the head's Service will lack the %s port, so %s; add containerPort %d, named %[1]s", name, consequence, port))
	}
	ports := s.Cluster.Ports
	switch {
	case s.Object.Kind != rayspec.KindRayCluster || rayspec.Parent(&s.Object.Meta) != nil:
		need(ports.Dashboard, "dashboard", "KubeRay cannot submit to the cluster")
	case s.Settings.Dashboard && !s.Settings.Shared && s.Cluster.DashboardBlocker == "": // The Shared proxy dials the pod.
		need(ports.Dashboard, "dashboard", "the Dedicated proxy fails unless that Service is headless")
	}
	if s.Settings.Client && s.Settings.TLS && !s.Settings.Exposed() {
		need(ports.Client, rayspec.ClientPortName, "callers with a certificate fail unless that Service is headless")
	}
	return found
}
