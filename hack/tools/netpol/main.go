// Command netpol enforces NetworkPolicies on the sandbox's node with kube-router's
// controller. It is for tests only: that version of kube-router has known flaws.
package main

import (
	"errors"
	"log"
	"maps"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/cloudnativelabs/kube-router/v2/pkg/controllers/netpol"
	"github.com/cloudnativelabs/kube-router/v2/pkg/healthcheck"
	"github.com/cloudnativelabs/kube-router/v2/pkg/options"
	"github.com/cloudnativelabs/kube-router/v2/pkg/utils"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: netpol KUBECONFIG SERVICE_CIDR[,IPV6_SERVICE_CIDR]")
	}
	log.Fatal(enforce(os.Args[1], os.Args[2]))
}

// oneFamily forgets the other IP family's sets, of which kube-router would restore stale copies.
type oneFamily struct{ utils.IPSetHandler }

func (f oneFamily) Save() error {
	err := f.IPSetHandler.Save()
	isIPv6 := func(name string) bool { return strings.HasPrefix(name, utils.IPv6SetPrefix) }
	maps.DeleteFunc(f.Sets(), func(name string, _ *utils.Set) bool { return isIPv6(name) != isIPv6(f.Name("")) })
	return err
}

func enforce(kubeconfig, serviceCIDRs string) error {
	api, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(api)
	if err != nil {
		return err
	}
	settings := options.NewKubeRouterConfig()
	settings.EnableIPv4 = true
	settings.ClusterIPCIDRs = strings.Split(serviceCIDRs, ",")
	settings.EnableIPv6 = len(settings.ClusterIPCIDRs) > 1
	settings.NodePortRange = "30000-32767"
	settings.IPTablesSyncPeriod = time.Minute
	tables, sets, err := netpol.NewIPTablesHandlers(settings)
	if err != nil {
		return err
	}

	for family, handler := range sets {
		sets[family] = oneFamily{handler}
	}

	factory := informers.NewSharedInformerFactory(client, 0)
	pods := factory.Core().V1().Pods().Informer()
	namespaces := factory.Core().V1().Namespaces().Informer()
	policies := factory.Networking().V1().NetworkPolicies().Informer()
	factory.Start(wait.NeverStop)
	factory.WaitForCacheSync(wait.NeverStop)

	controller, err := netpol.NewNetworkPolicyController(client, settings, pods, policies, namespaces, new(sync.Mutex), tables, sets)
	if err != nil {
		return err
	}
	_, podsErr := pods.AddEventHandler(controller.PodEventHandler)
	_, namespacesErr := namespaces.AddEventHandler(controller.NamespaceEventHandler)
	_, policiesErr := policies.AddEventHandler(controller.NetworkPolicyEventHandler)
	if err := errors.Join(podsErr, namespacesErr, policiesErr); err != nil {
		return err
	}

	heartbeats := make(chan *healthcheck.ControllerHeartbeat)
	var running sync.WaitGroup
	running.Add(1)
	go controller.Run(heartbeats, wait.NeverStop, &running)
	for range heartbeats { // The controller blocks unless someone takes them.
	}
	return nil
}
