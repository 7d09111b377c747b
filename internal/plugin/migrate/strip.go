// Package migrate undoes what the CodeFlare operator did to a RayCluster, in a file or in a live cluster.
package migrate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
)

const (
	finalizer         = "ray.openshift.ai/oauth-finalizer"
	versionAnnotation = "ray.openshift.ai/version"
	certVolume        = "server-cert"
	certDir           = "/home/ray/workspace/tls/"
	podIPVariable     = "MY_POD_IP"
)

// Older versions of CodeFlare add no hash, and newer ones shorten the name to make room for it.
var hashSuffix = regexp.MustCompile(`-[0-9a-f]{8}$`)

func isProxyAccount(account, cluster string) bool {
	full := cluster + "-oauth-proxy"
	stem := hashSuffix.ReplaceAllString(account, "")
	return stem == full || (stem != account && len(account) >= 62 && strings.HasPrefix(full, stem))
}

// stripper edits the RayClusters in a file.
type stripper struct {
	// cluster is the one that is being edited.
	cluster string

	sawObject bool
	removed   []string
}

// visit goes through all values, since clusters also come inside Lists and AppWrappers.
func (s *stripper) visit(node *yaml.RNode) {
	kind := textAt(node, "kind")
	s.sawObject = s.sawObject || kind != ""
	if kind == rayspec.KindRayCluster && get(node, "spec") != nil {
		s.cluster = textAt(node, "metadata", "name")
		s.strip(node)
		return
	}
	// The SDK's variables were copied into RayJobs and RayServices too.
	for _, key := range []string{"rayClusterSpec", "rayClusterConfig"} {
		if spec := get(node, "spec", key); spec != nil {
			s.cluster = cmp.Or(textAt(node, "metadata", "name"), "a template")
			s.eachGroup(spec, s.stripTemplate)
		}
	}
	for _, child := range node.Content() {
		s.visit(yaml.NewRNode(child))
	}
}

func (s *stripper) stripTemplate(group *yaml.RNode, where string) {
	if containers := itemsAt(group, "template", "spec", "containers"); len(containers) > 0 {
		s.stripSDKVariables(containers[0], where)
	}
}

func (s *stripper) report(where, what string) {
	s.removed = append(s.removed, fmt.Sprintf("%.500s from %.100s of %.253s", what, where, s.cluster))
}

func (s *stripper) strip(cluster *yaml.RNode) {
	metadata := get(cluster, "metadata")
	annotations := get(metadata, "annotations")
	hadVersion := removeKey(annotations, versionAnnotation)
	if hadVersion {
		s.report("the metadata", "the annotation "+versionAnnotation)
		if len(annotations.Content()) == 0 {
			removeKey(metadata, "annotations")
		}
	}
	finalizers := removeItems(metadata, "finalizers", func(item *yaml.RNode) bool { return yaml.GetValue(item) == finalizer })
	if len(finalizers) > 0 {
		s.report("the metadata", "the finalizer "+finalizer)
	}
	s.stripProxy(get(cluster, "spec", "headGroupSpec", "template", "spec"))
	s.eachGroup(get(cluster, "spec"), s.stripTLS)
}

func (s *stripper) eachGroup(spec *yaml.RNode, visit func(group *yaml.RNode, where string)) {
	visit(get(spec, "headGroupSpec"), "the head")
	for _, group := range itemsAt(spec, "workerGroupSpecs") {
		visit(group, "the group "+textAt(group, "groupName"))
	}
}

func named(names ...string) func(*yaml.RNode) bool {
	return func(item *yaml.RNode) bool { return slices.Contains(names, textAt(item, "name")) }
}

// injected matches a container by its name and a volume that it mounts, since a user may have the name too.
func injected(name, volume string) func(*yaml.RNode) bool {
	return func(container *yaml.RNode) bool {
		return named(name)(container) && slices.ContainsFunc(itemsAt(container, "volumeMounts"), named(volume))
	}
}

func (s *stripper) removeNamed(where, kind string, mapping *yaml.RNode, key string, match func(*yaml.RNode) bool) bool {
	var names []string
	for _, item := range removeItems(mapping, key, match) {
		names = append(names, textAt(item, "name"))
	}
	if len(names) > 0 {
		s.report(where, kind+" "+strings.Join(names, ", "))
	}
	return len(names) > 0
}

func (s *stripper) stripProxy(pod *yaml.RNode) {
	const where = "the head"
	isProxy := injected(rayspec.CodeFlareProxyContainer, rayspec.CodeFlareProxyVolume)
	hadProxy := s.removeNamed(where, "the container", pod, "containers", isProxy)
	if hadProxy {
		s.removeVolumes(where, pod, rayspec.CodeFlareProxyVolume)
	}
	for _, key := range []string{"serviceAccountName", "serviceAccount"} {
		if account := textAt(pod, key); isProxyAccount(account, s.cluster) {
			removeKey(pod, key)
			s.report(where, key+" "+account)
		}
	}
}

func (s *stripper) stripTLS(group *yaml.RNode, where string) {
	pod := get(group, "template", "spec")
	containers := itemsAt(pod, "containers")
	if len(containers) == 0 {
		return
	}
	isIssuer := injected(rayspec.CodeFlareCertContainer, rayspec.CodeFlareCAVolume)
	hadIssuer := s.removeNamed(where, "the init container", pod, "initContainers", isIssuer)
	if !hadIssuer {
		s.stripSDKVariables(containers[0], where)
		return
	}
	s.removeVolumes(where, pod, rayspec.CodeFlareCAVolume, certVolume)
	ipInUse := mentions(group.YNode(), "$"+podIPVariable) || mentions(group.YNode(), "$("+podIPVariable) || mentions(group.YNode(), "${"+podIPVariable)
	s.removeNamed(where, "the variables", containers[0], "env", func(variable *yaml.RNode) bool {
		switch name := textAt(variable, "name"); name {
		case podIPVariable:
			return !ipInUse && textAt(variable, "valueFrom", "fieldRef", "fieldPath") == "status.podIP"
		case rayspec.EnvUseTLS:
			return true
		default:
			return namesCertFile(variable)
		}
	})
}

// stripSDKVariables is for the template of older CodeFlare SDKs, which turned TLS off and named files that nothing wrote.
func (s *stripper) stripSDKVariables(container *yaml.RNode, where string) {
	variables := itemsAt(container, "env")
	use := slices.IndexFunc(variables, named(rayspec.EnvUseTLS))
	if slices.ContainsFunc(variables, namesCertFile) && (use < 0 || textAt(variables[use], "value") == "0") {
		s.removeNamed(where, "the variables", container, "env", func(variable *yaml.RNode) bool {
			return namesCertFile(variable) || named(rayspec.EnvUseTLS)(variable)
		})
	}
}

// namesCertFile reports whether a variable points Ray at one of CodeFlare's TLS files.
func namesCertFile(variable *yaml.RNode) bool {
	return rayspec.IsTLSVariable(textAt(variable, "name")) && strings.HasPrefix(textAt(variable, "value"), certDir)
}

// removeVolumes also removes the volumes' mounts from every container, which would be invalid without them.
func (s *stripper) removeVolumes(where string, pod *yaml.RNode, volumes ...string) {
	s.removeNamed(where, "the volumes", pod, "volumes", named(volumes...))
	for _, container := range append(itemsAt(pod, "containers"), itemsAt(pod, "initContainers")...) {
		s.removeNamed(where, "the mounts of "+textAt(container, "name")+":", container, "volumeMounts", named(volumes...))
	}
}

func mentions(node *yaml.Node, text string) bool {
	return strings.Contains(node.Value, text) || slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return mentions(child, text) })
}
