package plugin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rayguard/rayguard/internal/plugin/endpoint"
	"github.com/rayguard/rayguard/internal/secrets/accesskey"
)

const defaultValidity = 8 * time.Hour

// connectOptions are the flags that say how to reach a cluster.
type connectOptions struct {
	caFile     string
	validity   time.Duration
	credential string
	direct     bool
	// address is a dashboard's URL, which takes the place of NAME and the kubeconfig.
	address string
}

var credentialChoices = []string{string(endpoint.Auto), string(endpoint.Token), string(endpoint.Key)}

func (o *connectOptions) addFlags(command *cobra.Command) {
	command.Flags().StringVar(&o.credential, "credential", string(endpoint.Auto),
		"what the proxy is shown: token is your kubeconfig's, which only a Shared proxy gets, key a short-lived key, and auto the first that works")
	command.Flags().BoolVar(&o.direct, "direct", false, "go round the proxy, by a port-forward to the head; nothing that you do is audited")
	command.Flags().StringVar(&o.address, "address", "",
		"in place of NAME, the dashboard's URL; it is reached with the key in "+accesskey.EnvKey+", and no kubeconfig is needed")
	command.MarkFlagsMutuallyExclusive("credential", "direct", "address")
	_ = command.RegisterFlagCompletionFunc("credential", cobra.FixedCompletions(credentialChoices, cobra.ShellCompDirectiveNoFileComp))
	o.addCAFlag(command)
}

// takesName checks a command's arguments, or those before its dash.
func (o *connectOptions) takesName(_ *cobra.Command, args []string) error {
	if len(args) > 1 || (len(args) == 1) == (o.address != "") {
		return errors.New("give either one NAME, or --address")
	}
	if !slices.Contains(credentialChoices, o.credential) {
		return fmt.Errorf("--credential is %q: use auto, token or key", o.credential)
	}
	return nil
}

func (o *connectOptions) addCAFlag(command *cobra.Command) {
	command.Flags().StringVar(&o.caFile, "dashboard-ca", "",
		"a file with CAs to trust for the dashboard's URL, beside the system's and the kubeconfig's")
}

// maxValidity is short because a certificate cannot be revoked.
const maxValidity = 7 * day

func (o *connectOptions) addValidityFlag(command *cobra.Command, usage string) {
	addDurationFlag(command, &o.validity, "valid-for", defaultValidity, usage+", at most 7d")
	command.PreRunE = func(*cobra.Command, []string) error {
		if o.validity <= 0 || o.validity > maxValidity {
			return usageError{fmt.Errorf("--valid-for is %s: use more than 0 and at most 7d", o.validity)}
		}
		return nil
	}
}
