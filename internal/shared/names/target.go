package names

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// What asks for the sidecar, and what the webhook then adds.
const (
	LabelConnect     = "rayguard.io/connect"
	AnnotationTarget = "rayguard.io/cluster"
	SidecarContainer = "rayguard-connect"
	SidecarVolume    = "rayguard-connect"
	SidecarMountPath = "/var/run/secrets/rayguard.io"

	SidecarAPIToken = "api-token"
	SidecarAPICA    = "api-ca.crt"
	// EnvApps, followed by a slash and a name, is the local URL of a published port.
	EnvApps = "RAYGUARD_APPS_URL"
	// EnvGRPC is the local address of Serve's gRPC port.
	EnvGRPC = "RAYGUARD_GRPC_ADDRESS"
	// SidecarAddress leads to a pod's first target, and the addresses after it to the others.
	// It is not 127.0.0.1, so that the pod's own programs can still use Ray's ports there.
	SidecarAddress = "127.0.0.2"
)

// AudiencePrefix starts the audience of each token that is good for one target only.
const AudiencePrefix = "rayguard.io/"

// The resources that a Target can name.
const (
	RayClusters = "rayclusters"
	RayJobs     = "rayjobs"
	RayServices = "rayservices"
)

// Target is a RayCluster, or the RayJob or RayService that stands for its current cluster.
type Target struct{ Namespace, Resource, Name string }

// ResourceOf returns the resource for a kind as kubectl lets users write it, or is empty.
func ResourceOf(kind string) string {
	singular := strings.TrimSuffix(strings.ToLower(kind), ".ray.io")
	singular = strings.TrimSuffix(singular, "s")
	switch resource := singular + "s"; resource {
	case RayClusters, RayJobs, RayServices:
		return resource
	default:
		return ""
	}
}

// ParseTarget reads [NAMESPACE/][rayjob/|rayservice/]NAME.
func ParseTarget(text, defaultNamespace string) (Target, error) {
	parts := strings.Split(strings.TrimSpace(text), "/")
	target := Target{Namespace: defaultNamespace, Resource: RayClusters, Name: parts[len(parts)-1]}
	switch {
	case len(parts) == 2 && ResourceOf(parts[0]) != "":
		target.Resource = ResourceOf(parts[0])
	case len(parts) == 2:
		target.Namespace = parts[0]
	case len(parts) == 3:
		target.Namespace = parts[0]
		target.Resource = ResourceOf(parts[1])
	}
	if len(parts) > 3 || !target.isValid() {
		return Target{}, fmt.Errorf("%.100q names no Ray cluster: write [NAMESPACE/][rayjob/|rayservice/]NAME, such as team-a/demo", text)
	}
	return target, nil
}

func (t Target) isValid() bool {
	return t.Resource != "" && len(validation.IsDNS1123Label(t.Namespace)) == 0 && len(validation.IsDNS1123Subdomain(t.Name)) == 0
}

// TargetIn reverses Object.
func TargetIn(namespace, object string) Target {
	resource, name, _ := strings.Cut(object, "/")
	return Target{Namespace: namespace, Resource: resource, Name: name}
}

// Target returns the cluster as one.
func (c Cluster) Target() Target {
	return Target{Namespace: c.Namespace, Resource: RayClusters, Name: c.Name}
}

// Object is RESOURCE/NAME.
func (t Target) Object() string { return t.Resource + "/" + t.Name }

// String returns text that ParseTarget reads back.
func (t Target) String() string {
	if t.Resource == RayClusters && ResourceOf(t.Namespace) == "" {
		return t.Namespace + "/" + t.Name
	}
	return t.Namespace + "/" + strings.TrimSuffix(t.Resource, "s") + "/" + t.Name
}

// Audience is that of a token for one object, which is written as RESOURCE/NAME.
func Audience(namespace, object string) string { return AudiencePrefix + namespace + "/" + object }

// HeadServiceHosts lists the names under which pods know the head Service that KubeRay makes for the target.
func (t Target) HeadServiceHosts(clusterDomain string) []string {
	service := t.Name + "-head-svc"
	if len(validation.IsDNS1035Label(service)) > 0 {
		return nil
	}
	host := ServiceHost(service, t.Namespace)
	return []string{service, service + "." + t.Namespace, host, host + "." + clusterDomain}
}

// UserBinding suggests a name for the RoleBinding of one user.
func UserBinding(user string) string { return bounded("ray-user", "", user) }

// Revocation names the RayAccessRevocation of one user.
func Revocation(user string) string { return bounded("user", "", user) }

// Grant names the Role and the RoleBinding that give one subject one access to the target.
func (t Target) Grant(subject, access string) string {
	return bounded("rayguard-grant-"+t.Name, strings.ToLower(access), t.Object()+" "+subject)
}

// Kind is the target's kind, as its API spells it.
func (t Target) Kind() string {
	return map[string]string{RayClusters: "RayCluster", RayJobs: "RayJob", RayServices: "RayService"}[t.Resource]
}

// Argument is how the plugin's commands name the target.
func (t Target) Argument() string {
	if t.Resource == RayClusters {
		return t.Name
	}
	return strings.ToLower(t.Kind()) + "/" + t.Name
}

// Path is NAMESPACE/RESOURCE/NAME, which ParseTarget reads back too.
func (t Target) Path() string { return t.Namespace + "/" + t.Object() }

// AddressLabel names the route, and the host's first label, of a published port. With no app it is that of the dashboard.
func (t Target) AddressLabel(app string) string {
	switch {
	case app != "":
		return bounded("ray-app-"+app+"-"+t.Name+"-"+t.Namespace, "", t.Path()+"/"+app)
	case t.Resource == RayClusters:
		return Cluster{Namespace: t.Namespace, Name: t.Name}.DashboardLabel()
	default:
		return bounded("ray-dashboard-"+t.Name+"-"+t.Namespace, "", t.Path())
	}
}

// AddressOf returns the target that a route with AnnotationAddressOf belongs to. Only the operator's namespace has genuine ones.
func AddressOf(route metav1.Object) (Target, bool) {
	text := route.GetAnnotations()[AnnotationAddressOf]
	if text == "" {
		return Target{}, false
	}
	target, err := ParseTarget(text, "")
	return target, err == nil
}
