package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/plugin/survey"
)

// maxNamed keeps a note about many objects to a line.
const maxNamed = 5

func abbreviate(all []string) string {
	if len(all) <= maxNamed {
		return strings.Join(all, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(all[:maxNamed], ", "), len(all)-maxNamed)
}

func (p *plugin) noteNotUnderstood(found *survey.Survey) {
	for _, kind := range slices.Sorted(maps.Keys(found.NotUnderstood)) {
		p.note("Not understood, and only searched for addresses, routes and Ray specs: %s %s.", kind, abbreviate(found.NotUnderstood[kind]))
	}
}

func (p *plugin) noteAssumed(results []checkResult) {
	namespaces := map[string][]string{}
	seen := sets.New[string]()
	for _, result := range results {
		if result.Assumed && !seen.Has(result.Namespace) {
			seen.Insert(result.Namespace)
			namespaces[result.Policy] = append(namespaces[result.Policy], result.Namespace)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(namespaces)) {
		p.note("This assumes that the policy %s selects these namespaces, which are not known to have its labels yet: %s.",
			name, abbreviate(namespaces[name]))
	}
}

// printChecked starts with the clusters that become more open.
func (p *plugin) printChecked(results []checkResult) {
	var opening, others []checkResult
	breaks := 0
	notes := 0
	for _, result := range results {
		breaks += result.count(preview.Breaks)
		notes += result.count(preview.Note)
		if len(result.Findings) > 0 && result.Findings[0].Reason == v1alpha1.FindingMoreOpen {
			opening = append(opening, result)
		} else {
			others = append(others, result)
		}
	}
	for _, result := range append(opening, others...) {
		p.printResult(result)
		p.print("")
	}
	p.print("Ray objects: %d. Findings: %d. Notes, which may be intended: %d.", len(results), breaks, notes)
}

func (p *plugin) printResult(result checkResult) {
	name := fmt.Sprintf("%s %s/%s", result.Kind, result.Namespace, result.Name)
	under := "under the policy " + result.Policy
	if result.Assumed {
		under += ", as if it selected the namespace"
	}
	switch {
	case result.Policy == "":
		p.print("%s: no policy selects its namespace", name)
	case len(result.Findings) == 0:
		p.print("%s: no findings %s", name, under)
	default:
		p.print("%s, %s:", name, under)
	}
	for _, finding := range result.Findings {
		if finding.Severity == preview.Note {
			p.print("  note: %s: %s", finding.Reason, finding.Message)
		} else {
			p.print("  %s: %s", finding.Reason, finding.Message)
		}
		if finding.Field != "" {
			p.print("      at %s", finding.Field)
		}
	}
	if len(result.Reach) > 0 {
		p.printTable([]string{"", "PORT", "WHO REACHES IT NOW", "AND AFTERWARDS"}, reachRows(result.Reach))
	}
}

// reachRows gives consecutive ports one row if the same sources reach them.
func reachRows(ports []preview.PortReach) (rows [][]string) {
	const portColumn = 1
	const firstSourceColumn = 2
	who := func(sources []string) string { return cmp.Or(strings.Join(sources, "; "), "only its own pods") }
	for i, port := range ports {
		row := []string{"", port.Label(), who(port.Before), who(port.After)}
		switch last := len(rows) - 1; {
		case i == 0 || !slices.Equal(row[firstSourceColumn:], rows[last][firstSourceColumn:]):
			rows = append(rows, row)
		case port.Name == ports[i-1].Name:
			rows[last][portColumn] += fmt.Sprint(", ", port.Port)
		default:
			rows[last][portColumn] += ", " + port.Label()
		}
	}
	return rows
}
