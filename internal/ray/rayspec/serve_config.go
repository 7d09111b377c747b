package rayspec

import (
	"cmp"
	"strings"

	"go.yaml.in/yaml/v3"
)

const defaultServeGRPCPort = 9000

// serveConfig is the part of serveConfigV2 that names ports.
type serveConfig struct {
	HTTP *serveListener `yaml:"http_options,omitempty"`
	GRPC *serveListener `yaml:"grpc_options,omitempty"`
}

type serveListener struct {
	Port uint16 `yaml:"port"`
}

// readServeConfig walks the text's nodes itself. Decoding them would expand aliases, and compare each key with every other.
func readServeConfig(text string) serveConfig {
	if len(text) > MaxServeConfigBytes || !strings.Contains(text, "_options") {
		return serveConfig{}
	}
	var document yaml.Node
	err := yaml.Unmarshal([]byte(text), &document)
	if err != nil || len(document.Content) == 0 { // KubeRay reports what Serve cannot read.
		return serveConfig{}
	}
	return serveConfig{
		HTTP: readListener(member(document.Content[0], "http_options")),
		GRPC: readListener(member(document.Content[0], "grpc_options")),
	}
}

func readListener(options *yaml.Node) *serveListener {
	if options == nil || options.Kind != yaml.MappingNode {
		return nil
	}
	var listener serveListener
	if port := member(options, "port"); port != nil && port.Kind == yaml.ScalarNode {
		listener.Port = uint16(parsePort(port.Value)) //nolint:gosec // A port has 16 bits.
	}
	return &listener
}

// member returns the last value of a key, as KubeRay does, or else that of a mapping which is merged in.
func member(mapping *yaml.Node, key string) *yaml.Node {
	const maxMerged = 8
	found := ownMember(mapping, key)
	merged := ownMember(mapping, "<<")
	if found != nil || merged == nil {
		return found
	}
	sources := []*yaml.Node{merged}
	if merged.Kind == yaml.SequenceNode {
		sources = firstOf(merged.Content, maxMerged)
	}
	for _, source := range sources {
		found = cmp.Or(found, ownMember(cmp.Or(source.Alias, source), key))
	}
	return found
}

func ownMember(mapping *yaml.Node, key string) (value *yaml.Node) {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			value = cmp.Or(mapping.Content[i+1].Alias, mapping.Content[i+1])
		}
	}
	return value
}

func (c serveConfig) ports() (ports []int32) {
	if c.HTTP != nil && c.HTTP.Port != 0 {
		ports = append(ports, int32(c.HTTP.Port))
	}
	if c.GRPC != nil {
		ports = append(ports, int32(cmp.Or(c.GRPC.Port, defaultServeGRPCPort)))
	}
	return ports
}

// portOf returns the port of ServeApp or ServeGRPCApp.
func (c serveConfig) portOf(app string) int32 {
	standard := int32(DefaultServePort)
	listener := c.HTTP
	if app == ServeGRPCApp {
		standard = defaultServeGRPCPort
		listener = c.GRPC
	}
	if listener == nil || listener.Port == 0 {
		return standard
	}
	return int32(listener.Port)
}

func trimServeConfig(text string) string {
	config := readServeConfig(text)
	if config == (serveConfig{}) {
		return ""
	}
	trimmed, _ := yaml.Marshal(config) // Numbers only.
	return string(trimmed)
}
