// Package plugin is `kubectl rayguard`.
package plugin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/scheme"
	"github.com/rayguard/rayguard/internal/shared/version"
)

// exitCode ends the program without a message.
type exitCode int

const (
	exitFailure exitCode = 1
	exitUsage   exitCode = 2
	// exitAttention means that the command worked, and found something that is not as it should be.
	exitAttention exitCode = 3
)

func (e exitCode) Error() string { return fmt.Sprint("exit code ", int(e)) }

func attentionIf(needed bool) error {
	if needed {
		return exitAttention
	}
	return nil
}

type usageError struct{ error }

// plugin is what the commands share.
type plugin struct {
	genericiooptions.IOStreams
	flags         *genericclioptions.ConfigFlags
	output        string
	allNamespaces bool
	// needs is the access that the command takes, if that is more than to read.
	needs v1alpha1.KeyAccess
	// hidesWarnings is for a command whose requests are not about the user's own objects.
	hidesWarnings bool

	// Set by connect.
	config    *rest.Config
	client    client.Client
	namespace string
}

// Main runs the plugin and returns its exit code.
func Main(args []string, streams genericiooptions.IOStreams) int {
	log.SetLogger(logr.Discard())
	p := &plugin{IOStreams: streams}
	started := false
	root := NewCommand(streams, func() { started = true })
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	p.note("error: %v", err)
	if isRBACRefusal(err) {
		p.note("Ask an admin for a Role or ClusterRole with the verb, resource and API group that are named above.")
	}
	if _, misused := errors.AsType[usageError](err); misused || !started {
		p.note("See '%s --help'.", command.CommandPath())
		return int(exitUsage)
	}
	return int(exitFailure)
}

// isRBACRefusal tells a missing right from a refusal by an admission controller.
func isRBACRefusal(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsForbidden(err) && strings.Contains(refusal.Error(), " cannot ")
}

// NewCommand returns the root command. It calls started once the arguments are accepted.
func NewCommand(streams genericiooptions.IOStreams, started func()) *cobra.Command {
	p := &plugin{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	root := &cobra.Command{
		Use:   "kubectl-rayguard",
		Short: "Reach and check the Ray clusters that rayguard protects",
		Long: `Reach and check the Ray clusters that rayguard protects.

NAME is a RayCluster's name, rayjob/NAME or rayservice/NAME.

Exit codes: 0 all is well; 1 the command failed; 2 it was misused; 3 it found
something that needs attention. exec ends with the code of what it ran.

The plugin sends a Shared proxy your kubeconfig's token, and gets new ones from your credential plugin or
token file. A token that is written into the kubeconfig is read only once. If there is no token, or the
proxy refuses it, the plugin creates a 15-minute key, which it renews until the command ends. On GKE it
prefers a key, because your token is also good for Google Cloud.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rayguard"},
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			// Cobra checks these only later, when an error would no longer count as misuse.
			if err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
				return err
			}
			if p.output != "" && p.output != "json" && p.output != "yaml" {
				return fmt.Errorf("--output is %q: use json or yaml", p.output)
			}
			started()
			return nil
		},
	}
	root.SetIn(p.In)
	root.SetOut(p.Out)
	root.SetErr(p.ErrOut)
	p.flags.AddFlags(root.PersistentFlags())
	root.AddCommand(
		p.statusCommand(), p.dashboardCommand(), p.execCommand(), p.connectCommand(), p.credentialsCommand(),
		p.historyCommand(), p.keyCommand(), p.grantCommand(), p.revokeCommand(), p.whoCanCommand(), p.sessionCommand(),
		p.doctorCommand(), p.checkCommand(), p.auditCommand(), p.migrateCommand(),
	)
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		if command.HasSubCommands() && !command.Runnable() {
			refuseUnknownSubcommands(command)
		}
	}
	return root
}

// refuseUnknownSubcommands is needed because Cobra does so only for the root, and otherwise prints the help as if all were well.
func refuseUnknownSubcommands(group *cobra.Command) {
	group.Args = cobra.NoArgs
	group.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
}

// online makes the RunE of a command that always needs the API server.
func (p *plugin) online(run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		if err := p.connect(); err != nil {
			return err
		}
		return run(command.Context(), args)
	}
}

func (p *plugin) addAllNamespacesFlag(command *cobra.Command, usage string) {
	command.Flags().BoolVarP(&p.allNamespaces, "all-namespaces", "A", false, usage)
}

func (p *plugin) connect() (err error) {
	p.config, err = p.flags.ToRESTConfig()
	if err != nil {
		return err
	}
	p.config.QPS = -1
	p.config.WarningHandler = rest.NewWarningWriter(p.ErrOut, rest.WarningWriterOptions{Deduplicate: true})
	if p.hidesWarnings {
		p.config.WarningHandler = rest.NoWarnings{}
	}
	if !p.allNamespaces {
		p.namespace, _, err = p.flags.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return err
		}
	}
	p.client, err = client.New(p.config, client.Options{Scheme: scheme.New(), FieldOwner: "kubectl-rayguard"})
	return err
}

// catchSignals is for a command that must clean up before it ends. Everywhere else a signal ends the program at once.
func catchSignals(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
}
