package plugin

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/printers"
	"sigs.k8s.io/yaml"
)

func (p *plugin) addOutputFlag(command *cobra.Command) {
	command.Flags().StringVarP(&p.output, "output", "o", "", "print json or yaml")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

// print writes a line of the result. It escapes control characters, which text from the cluster may hold.
func (p *plugin) print(format string, args ...any) {
	_, _ = fmt.Fprintln(p.Out, printers.EscapeTerminal(fmt.Sprintf(format, args...)))
}

// note writes a line that is not part of the result.
func (p *plugin) note(format string, args ...any) {
	_, _ = fmt.Fprintln(p.ErrOut, printers.EscapeTerminal(fmt.Sprintf(format, args...)))
}

// printTable writes rows under a header, in columns.
func (p *plugin) printTable(header []string, rows [][]string) {
	table := tabwriter.NewWriter(p.Out, 0, 0, 3, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, text := range row {
			cells[i] = printers.EscapeTerminal(strings.Join(strings.Fields(text), " ")) // A name cannot fake a column or a row.
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
}

// nameOf adds the namespace if several are shown.
func (p *plugin) nameOf(namespace, name string) string {
	if p.allNamespaces {
		return namespace + "/" + name
	}
	return name
}

func formatTime(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }

// show prints result as --output says, and otherwise calls printText.
func show[T any](p *plugin, result T, printText func()) error {
	if p.output == "" {
		printText()
		return nil
	}
	encoded, err := json.MarshalIndent(result, "", "  ")
	encoded = append(encoded, '\n')
	if err == nil && p.output == "yaml" {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = p.Out.Write(encoded)
	}
	return err
}
