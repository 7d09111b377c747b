package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/pki"
)

// A certificate cannot be revoked.
const maxValidity = 7 * 24 * time.Hour

type credentials struct {
	Expires time.Time         `json:"expires"`
	Env     map[string]string `json:"env"`
}

func addValidityFlag(command *cobra.Command, validity *time.Duration) {
	command.Flags().DurationVar(validity, "valid-for", 8*time.Hour, "the life of the client certificate, at most 168h")
	command.PreRunE = func(*cobra.Command, []string) error {
		if *validity <= 0 || *validity > maxValidity {
			return usageError{fmt.Errorf("--valid-for is %s: use more than 0 and at most 168h", *validity)}
		}
		return nil
	}
}

func (p *plugin) credentialsCommand() *cobra.Command {
	var dir string
	var validity time.Duration
	command := &cobra.Command{
		Use:   "credentials NAME",
		Short: "Write a short-lived client certificate for ray://, and print the variables that use it",
		Example: `  eval "$(kubectl rayguard credentials demo)" && jupyter lab
  kubectl rayguard credentials demo --dir ~/certs --valid-for 24h -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE: func(command *cobra.Command, args []string) error {
			access, err := p.access(command.Context(), args[0])
			if err != nil {
				return err
			}
			home, _ := os.UserHomeDir()
			dir, err = filepath.Abs(cmp.Or(dir, filepath.Join(home, ".rayguard", access.Namespace, access.Name)))
			if err != nil {
				return err
			}
			issued, err := p.issue(command.Context(), access, dir, validity)
			if err != nil {
				return err
			}
			if access.Status.ClientURL == "" {
				p.note("The client port is closed. kubectl rayguard status %s -n %s says why.", access.Name, access.Namespace)
			} else {
				issued.Env["RAY_ADDRESS"] = access.Status.ClientURL
			}
			p.note("The certificate in %s is valid until %s.", dir, issued.Expires.Format(time.RFC3339))
			return show(p, issued, func() {
				for _, variable := range environ(issued.Env) {
					name, value, _ := strings.Cut(variable, "=")
					p.print("export %s=%s", name, shellQuote(value))
				}
			})
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "the folder to write to (default ~/.rayguard/NAMESPACE/NAME)")
	addValidityFlag(command, &validity)
	p.addOutputFlag(command)
	return command
}

func shellQuote(value string) string { return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'" }

// issue signs in memory: the CA's key is never written.
func (p *plugin) issue(ctx context.Context, access *v1alpha1.RayAccess, dir string, validity time.Duration) (credentials, error) {
	owner := metav1.GetControllerOf(access)
	if owner == nil || access.Status.CAExpiry == nil {
		return credentials{}, fmt.Errorf("%s has no CA from rayguard; kubectl rayguard status %[1]s -n %s says why", access.Name, access.Namespace)
	}
	var secret corev1.Secret
	key := client.ObjectKey{Namespace: access.Namespace, Name: names.Of(access).CASecret(owner.UID)}
	if err := p.client.Get(ctx, key, &secret); apierrors.IsForbidden(err) {
		return credentials{}, fmt.Errorf("a client certificate needs the right to get the Secret %s, which the role edit has", key.Name)
	} else if err != nil {
		return credentials{}, err
	}
	ca, err := pki.ParseAuthority(secret.Data[pki.CACertFile], secret.Data[pki.CAKeyFile])
	if err != nil {
		return credentials{}, fmt.Errorf("reading the Secret %s: %w", key.Name, err)
	}
	leaf, err := ca.Issue(pki.Request{CommonName: "kubectl-rayguard", Validity: validity}, time.Now())
	if err := errors.Join(err, os.MkdirAll(dir, 0o700), checkReplaceable(dir)); err != nil {
		return credentials{}, err
	}
	issued := credentials{Expires: leaf.Cert.NotAfter, Env: map[string]string{}}
	for _, variable := range pki.RayEnv(dir) {
		issued.Env[variable[0]] = variable[1]
	}
	return issued, ca.WriteFiles(dir, leaf, 0o600)
}

// checkReplaceable keeps us from overwriting a key that is not from an earlier run.
func checkReplaceable(dir string) error {
	read := func(name string) []byte {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		return content
	}
	cert, key := read(pki.CertFile), read(pki.KeyFile)
	if len(cert)+len(key)+len(read(pki.CACertFile)) == 0 {
		return nil
	}
	if pair, err := pki.ParsePair(cert, key); err != nil || pair.Cert.Subject.CommonName != "kubectl-rayguard" {
		return fmt.Errorf("%s holds a certificate or key that this command did not write: choose another --dir", dir)
	}
	return nil
}
