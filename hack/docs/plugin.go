package main

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	kubectl "github.com/rayguard/rayguard/internal/plugin"
)

// plugin writes the help of each command.
func plugin(w io.Writer) error {
	root := kubectl.NewCommand(genericiooptions.IOStreams{}, func() {})
	// They are kubectl's, and one default holds the home folder.
	root.PersistentFlags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	fmt.Fprint(w, "\nEvery command also takes kubectl's own flags, such as `--namespace` and `--context`.\n\n")
	for _, command := range withSubcommands(root) {
		var help bytes.Buffer
		if err := doc.GenMarkdown(command, &help); err != nil {
			return err
		}
		text, _, _ := strings.Cut(help.String(), "### SEE ALSO")
		fmt.Fprint(w, text)
	}
	return nil
}

func withSubcommands(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, sub := range command.Commands() {
		all = append(all, withSubcommands(sub)...)
	}
	return all
}
