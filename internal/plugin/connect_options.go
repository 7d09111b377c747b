package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/internal/plugin/endpoint"
)

const defaultValidity = 8 * time.Hour

// connectOptions are the flags that say how to reach a cluster.
type connectOptions struct {
	caFile     string
	validity   time.Duration
	credential credentialFlag
	direct     bool
}

type credentialFlag endpoint.Credential

var credentialChoices = []string{string(endpoint.Auto), string(endpoint.Token), string(endpoint.Key)}

func (f *credentialFlag) String() string { return cmp.Or(string(*f), string(endpoint.Auto)) }
func (f *credentialFlag) Type() string   { return "string" }

func (f *credentialFlag) Set(value string) error {
	if !slices.Contains(credentialChoices, value) {
		return errors.New("use auto, token or key")
	}
	*f = credentialFlag(value)
	return nil
}

func (o *connectOptions) addFlags(command *cobra.Command) {
	command.Flags().Var(&o.credential, "credential",
		"what the proxy is shown: token is your kubeconfig's, which only a Shared proxy gets, key a short-lived key, and auto the first that works")
	command.Flags().BoolVar(&o.direct, "direct", false, "go round the proxy, by a port-forward to the head; nothing that you do is audited")
	command.MarkFlagsMutuallyExclusive("credential", "direct")
	_ = command.RegisterFlagCompletionFunc("credential", cobra.FixedCompletions(credentialChoices, cobra.ShellCompDirectiveNoFileComp))
	o.addCAFlag(command)
}

func (o *connectOptions) addCAFlag(command *cobra.Command) {
	command.Flags().StringVar(&o.caFile, "dashboard-ca", "",
		"a file with CAs to trust for the dashboard's URL, beside the system's and the kubeconfig's")
}

// maxValidity is short because a certificate cannot be revoked.
const maxValidity = 7 * 24 * time.Hour

func (o *connectOptions) addValidityFlag(command *cobra.Command, usage string) {
	command.Flags().DurationVar(&o.validity, "valid-for", defaultValidity, usage+", at most 168h")
	command.PreRunE = func(*cobra.Command, []string) error {
		if o.validity <= 0 || o.validity > maxValidity {
			return usageError{fmt.Errorf("--valid-for is %s: use more than 0 and at most 168h", o.validity)}
		}
		return nil
	}
}
