// Package names derives every object name, host name and label that rayguard
// uses. Released names must never change: running pods and bookmarks hold them.
package names

import (
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	maxLabelLength = 63
	// 60 bits, so that no tenant can search for a name that takes another's host.
	hashLength = 12
)

// HostLabelPattern is a regular expression for the first label of every host that rayguard gives out.
const HostLabelPattern = `(ray-dashboard|ray-app|ray-home|rayclient|ray-sign-in)-[-a-z0-9]*-[a-z2-7]{12}`

var hashEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func hash(identity string) string {
	sum := sha256.Sum256([]byte(identity))
	return hashEncoding.EncodeToString(sum[:])[:hashLength]
}

// bounded returns a DNS label that starts like readable and is unique to identity and role.
func bounded(readable, role, identity string) string {
	suffix := "-" + hash(identity)
	if role != "" {
		suffix = "-" + role + suffix
	}
	readable = strings.ReplaceAll(readable, ".", "-")
	if readable < "a" { // Service names must start with a letter.
		readable = "r" + readable
	}
	readable = readable[:min(len(readable), maxLabelLength-len(suffix))]
	return strings.TrimRight(readable, "-") + suffix
}

// Cluster names the things that belong to one RayCluster.
type Cluster types.NamespacedName

// Of returns the names for a RayCluster.
func Of(cluster metav1.Object) Cluster {
	return Cluster{Namespace: cluster.GetNamespace(), Name: cluster.GetName()}
}

// Key is the cluster's own namespace and name.
func (c Cluster) Key() types.NamespacedName { return types.NamespacedName(c) }

func (c Cluster) String() string { return c.Namespace + "/" + c.Name }

func (c Cluster) local(role string) string { return bounded(c.Name, role, c.String()) }

func (c Cluster) global(prefix string) string {
	return bounded(prefix+"-"+c.Name+"-"+c.Namespace, "", c.String())
}

// HeadPolicy names the head's NetworkPolicy.
func (c Cluster) HeadPolicy() string { return c.local("head") }

// WorkersPolicy names the workers' NetworkPolicy.
func (c Cluster) WorkersPolicy() string { return c.local("workers") }

// Client names the NetworkPolicy and the Service of the client port.
func (c Cluster) Client() string { return c.local("client") }

// Proxy names every object of the Dedicated proxy in the cluster's namespace.
func (c Cluster) Proxy() string { return c.local("proxy") }

// OwnRights names the Role and RoleBinding that record what the owner lets the autoscaler's account patch.
func (c Cluster) OwnRights() string { return c.local("rights") }

// Binding names the Dedicated proxy's ClusterRoleBinding.
func (c Cluster) Binding() string { return c.global("rayguard") }

// CASecret names the CA's Secret. The UID is part of it so that the pods of a
// re-created cluster never start on their predecessor's CA.
func (c Cluster) CASecret(uid types.UID) string { return c.Name + "-ca-secret-" + hash(string(uid)) }

// IsCASecret reports whether CASecret returns name for some UID.
func (c Cluster) IsCASecret(name string) bool {
	suffix, found := strings.CutPrefix(name, c.Name+"-ca-secret-")
	return found && len(suffix) == hashLength
}

// DashboardRoute names the dashboard's route in the cluster's namespace.
func (c Cluster) DashboardRoute() string { return "ray-dashboard-" + c.Name }

// ClientRoute names the client port's route.
func (c Cluster) ClientRoute() string { return "rayclient-" + c.Name }

// DashboardLabel is the first label of the dashboard's host. It also names the
// cluster's objects in the operator's namespace.
func (c Cluster) DashboardLabel() string { return c.global("ray-dashboard") }

// DashboardHost is the dashboard's host under domain.
func (c Cluster) DashboardHost(domain string) string { return c.DashboardLabel() + "." + domain }

// ClientLabel is the first label of the client port's host. It also names that route in the operator's namespace.
func (c Cluster) ClientLabel() string { return c.global("rayclient") }

// ClientHost is the client port's host under domain.
func (c Cluster) ClientHost(domain string) string { return c.ClientLabel() + "." + domain }

// SharedProxyRole is a ClusterRole that is installed and removed along with the operator.
const SharedProxyRole = "rayguard-shared-proxy"

// Policy names the things that belong to the RayGuardPolicy of this name.
type Policy string

// Proxy names the objects of the policy's Shared proxy.
func (p Policy) Proxy() string { return bounded("rayguard-"+string(p), "proxy", string(p)) }

var sharedProxyName = regexp.MustCompile(`^rayguard-[-a-z0-9]+-proxy-[a-z2-7]{12}$`)

// IsSharedProxy reports whether Proxy could return name for some policy.
func IsSharedProxy(name string) bool { return sharedProxyName.MatchString(name) }

// SignIn names the route, and the host's first label, that providers redirect to.
func (p Policy) SignIn() string { return bounded("ray-sign-in-"+string(p), "", string(p)) }

// Home names the route, and the host's first label, of the policy's home page.
func (p Policy) Home() string { return bounded("ray-home-"+string(p), "", string(p)) }

// LoadBalancer names the Service by which the policy's Shared proxy is reached without a router.
func (p Policy) LoadBalancer() string { return bounded("rayguard-"+string(p), "lb", string(p)) }

// ServiceCASecret names the Secret that OpenShift's service-ca makes for a proxy.
func ServiceCASecret(proxy string) string { return proxy + "-tls" }

// ServiceHost is a Service's address inside the cluster.
func ServiceHost(name, namespace string) string { return name + "." + namespace + ".svc" }
