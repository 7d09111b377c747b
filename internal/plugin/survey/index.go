package survey

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/internal/plugin/mention"
	"github.com/rayguard/rayguard/internal/plugin/preview"
)

// Index files each call and each route under the Service to which it leads, once all objects are known.
func (s *Survey) Index() {
	for _, caller := range s.callers {
		caller.NamespaceLabels, _ = s.LabelsOf(caller.Namespace)
		s.addConfigMaps(caller)
		for _, address := range caller.Addresses {
			to := s.resolve(address.Service(caller.Namespace))
			if n := s.Namespaces[to.Namespace]; n != nil {
				n.calls[to.Name] = append(n.calls[to.Name], preview.Call{From: caller, To: address})
			}
		}
		if caller.IsScraper() {
			s.scrapers = append(s.scrapers, caller)
		}
		if caller.Tool() != "" {
			s.tools = append(s.tools, caller)
		}
	}
	for _, backend := range s.backends {
		to := s.resolve(backend.Service)
		if n := s.Namespaces[to.Namespace]; n != nil {
			n.backends[to.Name] = append(n.backends[to.Name], backend)
		}
	}
}

func (s *Survey) addConfigMaps(caller *preview.Caller) {
	for use := range sets.New(caller.ConfigMaps...) {
		for _, address := range s.configMaps[types.NamespacedName{Namespace: caller.Namespace, Name: use.Name}] {
			if use.Key == "" || use.Key == address.Key {
				caller.Addresses = append(caller.Addresses, address)
			}
		}
	}
}

// resolve follows a Service that is an alias of another.
func (s *Survey) resolve(name types.NamespacedName) types.NamespacedName {
	if alias := s.services[name]; alias != nil && strings.Contains(alias.Spec.ExternalName, ".svc") {
		return mention.Address{Host: alias.Spec.ExternalName}.Service(name.Namespace)
	}
	return name
}
