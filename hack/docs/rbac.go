package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const rbacMarker = "// +kubebuilder:rbac:"

// role is a section of the page.
type role struct {
	name, about string
	rules       []rule
}

type rule struct {
	Groups    []string `yaml:"apiGroups"`
	Resources []string `yaml:"resources"`
	URLs      []string `yaml:"nonResourceURLs"`
	Verbs     []string `yaml:"verbs"`
	// why is the comment above the rule.
	why string
}

// rbac writes a table for each role. It fails on a rule that has no comment to say why it is needed.
func rbac(w io.Writer) error {
	operator, markersErr := roleInMarkers("controllers/rbac.go")
	leases, leasesErr := rolesIn("config/rbac/operator.yaml")
	proxies, proxiesErr := rolesIn("config/rbac/proxy_roles.yaml")
	users, usersErr := rolesIn("config/rbac/user_roles.yaml")
	if err := errors.Join(markersErr, leasesErr, proxiesErr, usersErr); err != nil {
		return err
	}
	for _, bound := range leases {
		operator.rules = append(operator.rules, bound.rules...)
	}

	fmt.Fprint(w, "\nThese tables list every right that the bundle grants. None has a wildcard, or allows writing to pods or RayClusters.\n")
	for _, role := range slices.Concat([]role{operator}, proxies, users) {
		fmt.Fprintf(w, "\n## %s\n\n%s\n\n| API group | Resources | Verbs | Why |\n|---|---|---|---|\n", role.name, role.about)
		for _, rule := range role.rules {
			if rule.why == "" {
				return fmt.Errorf("%s: the rule for %v needs a comment above it that says why", role.name, rule.Resources)
			}
			fmt.Fprintf(w, "| %s | %s | %s | %s |\n", rule.group(), asCode(slices.Concat(rule.Resources, rule.URLs)), asCode(rule.Verbs), rule.why)
		}
	}
	return nil
}

func (r rule) group() string {
	switch {
	case len(r.URLs) > 0:
		return "none"
	case slices.Equal(r.Groups, []string{""}):
		return "core"
	default:
		return asCode(r.Groups)
	}
}

func asCode(words []string) string { return "`" + strings.Join(words, "` `") + "`" }

// roleInMarkers takes the comments before the first rule's as being about the role.
func roleInMarkers(file string) (role, error) {
	source, err := os.ReadFile(file)
	found := role{name: "rayguard-operator"}
	var comments []string
	for line := range strings.Lines(string(source)) {
		line = strings.TrimSpace(line)
		if marker, isMarker := strings.CutPrefix(line, rbacMarker); isMarker {
			found.rules = append(found.rules, ruleOf(marker, strings.Join(comments, " ")))
			comments = nil
		} else if comment, isComment := strings.CutPrefix(line, "//"); isComment {
			comments = append(comments, strings.TrimSpace(comment))
		} else {
			found.about = cmp.Or(found.about, strings.Join(comments, "\n"))
			comments = nil
		}
	}
	return found, err
}

func ruleOf(marker, why string) rule {
	values := map[string][]string{}
	for argument := range strings.SplitSeq(marker, ",") {
		name, value, _ := strings.Cut(argument, "=")
		values[name] = strings.Split(strings.Trim(value, `"`), ";")
	}
	return rule{Groups: values["groups"], Resources: values["resources"], Verbs: values["verbs"], why: why}
}

// rolesIn takes the comment above a role's name as being about the role.
func rolesIn(file string) (roles []role, err error) {
	source, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	decoder := yaml.NewDecoder(source)
	for {
		var object struct {
			Metadata yaml.Node
			Rules    []yaml.Node
		}
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return roles, nil
		} else if err != nil {
			return nil, err
		}
		nameKey, name := object.Metadata.Content[0], object.Metadata.Content[1]
		found := role{name: name.Value, about: commentAbove(nameKey)}
		for _, node := range object.Rules {
			granted := rule{why: commentAbove(&node)}
			if err := node.Decode(&granted); err != nil {
				return nil, err
			}
			found.rules = append(found.rules, granted)
		}
		roles = append(roles, found)
	}
}

func commentAbove(node *yaml.Node) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(node.HeadComment, "#", "")), " ")
}
