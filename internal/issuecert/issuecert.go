// Package issuecert is `rayguard issue-cert`, the init container that gives a
// Ray pod its own key and certificate.
//
// It writes them to a volume in memory, and reports the CA's ID and the expiry in its termination message. From that the operator
// knows which pods need a restart.
package issuecert

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

type options struct {
	caDir, outDir, receipt, resolvConf string
	namespace, subdomain               string
	hosts, services                    []string
}

// Run issues the certificate.
func Run(args []string, out io.Writer) error {
	var o options
	flags := flag.NewFlagSet("rayguard issue-cert", flag.ContinueOnError)
	flags.StringVar(&o.caDir, "ca-dir", names.CAMountPath, "folder with ca.crt and ca.key")
	flags.StringVar(&o.outDir, "out-dir", names.TLSMountPath, "folder for tls.crt, tls.key and ca.crt")
	flags.StringVar(&o.receipt, "receipt", "", "file that receives the CA's key ID and the expiry")
	flags.StringVar(&o.resolvConf, "resolv-conf", "/etc/resolv.conf", "where to find the cluster's DNS domain")
	flags.StringVar(&o.namespace, "namespace", "", "the pod's namespace, for its own DNS names")
	flags.StringVar(&o.subdomain, "subdomain", "", "the pod's spec.subdomain")
	flags.Func("host", "a further DNS name; may be repeated", appendTo(&o.hosts))
	flags.Func("service", "a Service, as NAME.NAMESPACE, whose names to include; may be repeated", appendTo(&o.services))
	if err := flags.Parse(args); err != nil {
		return err
	}
	hosts, err := o.allHosts(os.Getenv(names.EnvPodIPs))
	if err != nil {
		return err
	}
	ca, err := readAuthority(o.caDir)
	if err != nil {
		return fmt.Errorf("reading the CA in %s: %w", o.caDir, err)
	}
	leaf, err := ca.Issue(pki.Request{CommonName: pki.PodName, Hosts: hosts}, time.Now())
	if err != nil {
		return err
	}
	// Ray may run under another UID than this container. The volume is the pod's alone.
	if err := ca.WriteFiles(o.outDir, leaf, 0o444); err != nil {
		return err
	}
	expiry := leaf.Cert.NotAfter
	_, _ = fmt.Fprintf(out, "issued a certificate for %s, valid until %s\n", strings.Join(hosts, ", "), expiry.Format(time.RFC3339))
	if o.receipt == "" {
		return nil
	}
	if err := writeReceipt(o.receipt, pki.Receipt{CAKeyID: ca.KeyID(), NotAfter: expiry}); err != nil {
		// A missing receipt must not keep Ray from starting.
		_, _ = fmt.Fprintf(out, "warning: no receipt: %v\n", err)
	}
	return nil
}

func writeReceipt(path string, receipt pki.Receipt) error {
	encoded, encodeErr := json.Marshal(receipt)
	writeErr := os.WriteFile(path, encoded, 0o600)
	return errors.Join(encodeErr, writeErr)
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

// allHosts returns every address and DNS name of the pod, sorted.
func (o options) allHosts(podIPs string) ([]string, error) {
	if podIPs == "" {
		return nil, errors.New(names.EnvPodIPs + " is empty: set it from the pod's status.podIPs")
	}
	hosts := []string{"localhost", "127.0.0.1", "::1"}
	for ip := range strings.SplitSeq(podIPs, ",") {
		if net.ParseIP(ip) == nil {
			return nil, fmt.Errorf("%s holds %q, which is not an IP address: set it from the pod's status.podIPs", names.EnvPodIPs, ip)
		}
		hosts = append(hosts, ip)
	}
	hosts = append(hosts, interfaceAddresses()...)
	resolvConf, _ := os.ReadFile(o.resolvConf) // Without it, the usual domain remains.
	domains := append(names.ClusterDomains(string(resolvConf)), names.DefaultClusterDomain)
	for _, service := range o.services {
		name, _, _ := strings.Cut(service, ".")
		hosts = append(hosts, name, service)
		hosts = append(hosts, withDomains(service+".svc", domains)...)
	}
	if o.namespace != "" {
		hosts = append(hosts, o.podDNSNames(podIPs, domains)...)
	}
	hosts = append(hosts, o.hosts...)
	slices.Sort(hosts)
	return slices.Compact(hosts), nil
}

// podDNSNames returns the names that Kubernetes derives from the pod's addresses, host name and subdomain.
func (o options) podDNSNames(podIPs string, domains []string) (hosts []string) {
	toDashes := strings.NewReplacer(".", "-", ":", "-")
	for ip := range strings.SplitSeq(podIPs, ",") {
		hosts = append(hosts, withDomains(toDashes.Replace(ip)+"."+o.namespace+".pod", domains)...)
	}
	hostname, _ := os.Hostname() // The pod's name, unless it chose another.
	hostname, _, _ = strings.Cut(strings.ToLower(hostname), ".")
	if hostname == "" {
		return hosts
	}
	hosts = append(hosts, hostname)
	if o.subdomain != "" {
		name := hostname + "." + o.subdomain
		hosts = append(hosts, name, name+"."+o.namespace)
		hosts = append(hosts, withDomains(names.ServiceHost(name, o.namespace), domains)...)
	}
	return hosts
}

// withDomains returns host by itself and under each of domains.
func withDomains(host string, domains []string) []string {
	hosts := []string{host}
	for _, domain := range domains {
		hosts = append(hosts, host+"."+domain)
	}
	return hosts
}

// maxInterfaceAddresses is for a pod on the host's network, which may see one for each Service.
const maxInterfaceAddresses = 32

// interfaceAddresses includes those of secondary networks, which a pod's status does not list.
func interfaceAddresses() (found []string) {
	addresses, _ := net.InterfaceAddrs() // Without them, the addresses in the pod's status remain.
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && len(found) < maxInterfaceAddresses {
			found = append(found, network.IP.String())
		}
	}
	return found
}

func readAuthority(dir string) (*pki.Authority, error) {
	certPEM, certErr := os.ReadFile(filepath.Join(dir, pki.CACertFile))
	keyPEM, keyErr := os.ReadFile(filepath.Join(dir, pki.CAKeyFile))
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	return pki.ParseAuthority(certPEM, keyPEM)
}
