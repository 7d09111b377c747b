// Package migrate undoes what the CodeFlare operator did to a RayCluster, in a file or in a live cluster.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rayguard/rayguard/internal/plugin/yamledit"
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
	// file and cluster are the ones that are being edited.
	file    *yamledit.File
	cluster string

	sawObject bool
	removed   []string
}

// Strip returns text without what CodeFlare injected into its RayClusters, and says what that was.
func Strip(text []byte) (stripped []byte, removed []string, err error) {
	parts, err := yamledit.Split(text)
	if err != nil {
		return nil, nil, err
	}
	stripped = make([]byte, 0, len(text))
	s := &stripper{}
	for _, part := range parts {
		if !part.IsFiller {
			part.Text, err = s.stripPart(part)
			if err != nil {
				return nil, nil, err
			}
		}
		stripped = append(stripped, part.Text...)
	}
	if !s.sawObject {
		return nil, nil, errors.New("it holds no Kubernetes object: give a manifest, such as the output of kubectl get raycluster NAME -o yaml")
	}
	return stripped, s.removed, nil
}

func (s *stripper) stripPart(part yamledit.Part) (text []byte, err error) {
	s.file, err = yamledit.Parse(part.Text)
	if err != nil {
		return nil, err
	}
	s.sawObject = s.sawObject || part.List.APIVersion != ""
	for _, document := range s.file.Documents {
		s.visit(document)
	}
	return s.file.Bytes()
}

// visit goes through all values, since clusters also come inside Lists and AppWrappers.
func (s *stripper) visit(node *yaml.Node) {
	kind := ""
	if node.Kind == yaml.MappingNode {
		kind = yamledit.Text(node, "kind")
	}
	s.sawObject = s.sawObject || kind != ""
	if kind == rayspec.KindRayCluster && yamledit.Get(node, "spec") != nil {
		s.cluster = yamledit.Text(node, "metadata", "name")
		s.strip(node)
		return
	}
	// The SDK's variables were copied into RayJobs and RayServices too.
	for _, key := range []string{"rayClusterSpec", "rayClusterConfig"} {
		if spec := yamledit.Get(node, "spec", key); spec != nil {
			s.cluster = cmp.Or(yamledit.Text(node, "metadata", "name"), "a template")
			s.eachGroup(spec, s.stripTemplate)
		}
	}
	for _, child := range node.Content {
		s.visit(child)
	}
}

func (s *stripper) stripTemplate(group *yaml.Node, where string) {
	if containers := yamledit.Items(group, "template", "spec", "containers"); len(containers) > 0 {
		s.stripSDKVariables(containers[0], where)
	}
}

func (s *stripper) report(where, what string) {
	s.removed = append(s.removed, fmt.Sprintf("%.500s from %.100s of %.253s", what, where, s.cluster))
}

func (s *stripper) strip(cluster *yaml.Node) {
	metadata := yamledit.Get(cluster, "metadata")
	annotations := yamledit.Get(metadata, "annotations")
	hadVersion := s.file.RemoveKey(annotations, versionAnnotation)
	if hadVersion {
		s.report("the metadata", "the annotation "+versionAnnotation)
		if len(annotations.Content) == 0 && annotations.Anchor == "" {
			s.file.RemoveKey(metadata, "annotations")
		}
	}
	finalizers := s.file.RemoveItems(metadata, "finalizers", func(item *yaml.Node) bool { return item.Value == finalizer })
	if len(finalizers) > 0 {
		s.report("the metadata", "the finalizer "+finalizer)
	}
	s.stripProxy(yamledit.Get(cluster, "spec", "headGroupSpec", "template", "spec"))
	s.eachGroup(yamledit.Get(cluster, "spec"), s.stripTLS)
}

func (s *stripper) eachGroup(spec *yaml.Node, visit func(group *yaml.Node, where string)) {
	visit(yamledit.Get(spec, "headGroupSpec"), "the head")
	for _, group := range yamledit.Items(spec, "workerGroupSpecs") {
		visit(group, "the group "+yamledit.Text(group, "groupName"))
	}
}

func named(names ...string) func(*yaml.Node) bool {
	return func(item *yaml.Node) bool { return slices.Contains(names, yamledit.Text(item, "name")) }
}

// injected matches a container by its name and a volume that it mounts, since a user may have the name too.
func injected(name, volume string) func(*yaml.Node) bool {
	return func(container *yaml.Node) bool {
		return named(name)(container) && slices.ContainsFunc(yamledit.Items(container, "volumeMounts"), named(volume))
	}
}

func (s *stripper) removeItems(where, kind string, mapping *yaml.Node, key string, match func(*yaml.Node) bool) bool {
	var names []string
	for _, item := range s.file.RemoveItems(mapping, key, match) {
		names = append(names, yamledit.Text(item, "name"))
	}
	if len(names) > 0 {
		s.report(where, kind+" "+strings.Join(names, ", "))
	}
	return len(names) > 0
}

func (s *stripper) stripProxy(pod *yaml.Node) {
	const where = "the head"
	isProxy := injected(rayspec.CodeFlareProxyContainer, rayspec.CodeFlareProxyVolume)
	hadProxy := s.removeItems(where, "the container", pod, "containers", isProxy)
	if hadProxy {
		s.removeVolumes(where, pod, rayspec.CodeFlareProxyVolume)
	}
	for _, key := range []string{"serviceAccountName", "serviceAccount"} {
		if account := yamledit.Text(pod, key); isProxyAccount(account, s.cluster) {
			s.file.RemoveKey(pod, key)
			s.report(where, key+" "+account)
		}
	}
}

func (s *stripper) stripTLS(group *yaml.Node, where string) {
	pod := yamledit.Get(group, "template", "spec")
	containers := yamledit.Items(pod, "containers")
	if len(containers) == 0 {
		return
	}
	isIssuer := injected(rayspec.CodeFlareCertContainer, rayspec.CodeFlareCAVolume)
	hadIssuer := s.removeItems(where, "the init container", pod, "initContainers", isIssuer)
	// A group that shares its init containers through an anchor may have lost them already.
	initContainers := yamledit.Get(pod, "initContainers")
	lostSharedIssuer := initContainers != nil && initContainers.Anchor != "" && len(initContainers.Content) == 0
	if !hadIssuer && !lostSharedIssuer {
		s.stripSDKVariables(containers[0], where)
		return
	}
	s.removeVolumes(where, pod, rayspec.CodeFlareCAVolume, certVolume)
	ipInUse := mentions(group, "$"+podIPVariable) || mentions(group, "$("+podIPVariable) || mentions(group, "${"+podIPVariable)
	s.removeItems(where, "the variables", containers[0], "env", func(variable *yaml.Node) bool {
		switch name := yamledit.Text(variable, "name"); name {
		case podIPVariable:
			return !ipInUse && yamledit.Text(variable, "valueFrom", "fieldRef", "fieldPath") == "status.podIP"
		case rayspec.EnvUseTLS:
			return true
		default:
			return namesCertFile(variable)
		}
	})
}

// stripSDKVariables is for the template of older CodeFlare SDKs, which turned TLS off and named files that nothing wrote.
func (s *stripper) stripSDKVariables(container *yaml.Node, where string) {
	variables := yamledit.Items(container, "env")
	use := slices.IndexFunc(variables, named(rayspec.EnvUseTLS))
	if slices.ContainsFunc(variables, namesCertFile) && (use < 0 || yamledit.Text(variables[use], "value") == "0") {
		s.removeItems(where, "the variables", container, "env", func(variable *yaml.Node) bool {
			return namesCertFile(variable) || named(rayspec.EnvUseTLS)(variable)
		})
	}
}

// namesCertFile reports whether a variable points Ray at one of CodeFlare's TLS files.
func namesCertFile(variable *yaml.Node) bool {
	return rayspec.IsTLSVariable(yamledit.Text(variable, "name")) && strings.HasPrefix(yamledit.Text(variable, "value"), certDir)
}

// removeVolumes also removes the volumes' mounts from every container, which would be invalid without them.
func (s *stripper) removeVolumes(where string, pod *yaml.Node, volumes ...string) {
	s.removeItems(where, "the volumes", pod, "volumes", named(volumes...))
	for _, container := range append(yamledit.Items(pod, "containers"), yamledit.Items(pod, "initContainers")...) {
		s.removeItems(where, "the mounts of "+yamledit.Text(container, "name")+":", container, "volumeMounts", named(volumes...))
	}
}

func mentions(node *yaml.Node, text string) bool {
	return strings.Contains(node.Value, text) || slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return mentions(child, text) })
}
