package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/ray/rayaddress"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/secrets/pki"
)

type credentials struct {
	Expires time.Time         `json:"expires"`
	Env     map[string]string `json:"env"`
}

func (p *plugin) credentialsCommand() *cobra.Command {
	var dir string
	var o connectOptions
	command := &cobra.Command{
		Use:   "credentials NAME",
		Short: "Write a short-lived client certificate for ray://, and print the variables that use it",
		Long: `Write a short-lived client certificate for ray://, and print the variables that use it.

This needs the right to read the cluster's CA Secret, and a certificate cannot be revoked.
Prefer connect or exec, which follow RBAC and need no Secret.`,
		Example: `  eval "$(kubectl rayguard credentials demo)" && jupyter lab
  kubectl rayguard credentials demo --dir ~/certs --valid-for 24h -o json`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: p.completeCluster,
		RunE:              p.online(func(ctx context.Context, args []string) error { return p.writeCredentials(ctx, o, args[0], dir) }),
	}
	command.Flags().StringVar(&dir, "dir", "", "the folder to write to (default ~/.rayguard/NAMESPACE/NAME)")
	o.addValidityFlag(command, "the life of the client certificate")
	p.addOutputFlag(command)
	return command
}

func (p *plugin) writeCredentials(ctx context.Context, o connectOptions, target, dir string) error {
	access, err := p.access(ctx, target)
	if err != nil {
		return err
	}
	home, _ := os.UserHomeDir()
	defaultDir := filepath.Join(home, ".rayguard", access.Namespace, access.Name)
	dir, err = filepath.Abs(cmp.Or(dir, defaultDir))
	if err != nil {
		return err
	}
	issued, err := p.issue(ctx, access, dir, o)
	if err != nil {
		return err
	}
	p.addAddresses(access, issued.Env)
	if err := p.addRayToken(ctx, access, dir, issued.Env); err != nil {
		return err
	}
	p.note("The certificate in %s is valid until %s.", dir, issued.Expires.Format(time.RFC3339))
	return show(p, issued, func() { p.printExports(issued.Env) })
}

func (p *plugin) addAddresses(access *v1alpha1.RayAccess, env map[string]string) {
	if access.Status.ClientURL == "" {
		p.note("The client port is closed. kubectl rayguard status %s -n %s says why.", access.Name, access.Namespace)
	} else {
		env[rayaddress.EnvAddress] = access.Status.ClientURL
	}
	// If only RAY_ADDRESS is set, to a ray:// address, JobSubmissionClient ignores its argument and dials the head's pod.
	if dashboard := access.Status.DashboardURL; dashboard != "" && access.Status.ClientURL != "" {
		env[rayaddress.EnvAPIServer] = dashboard
		p.note("The job API takes no certificate. Give JobSubmissionClient your token in its headers.")
	}
}

// addRayToken writes the token beside the certificate, so that it is never printed.
func (p *plugin) addRayToken(ctx context.Context, access *v1alpha1.RayAccess, dir string, env map[string]string) error {
	var cluster rayv1.RayCluster
	if err := p.client.Get(ctx, client.ObjectKeyFromObject(access), &cluster); apierrors.IsForbidden(err) {
		return nil // The relay adds the token.
	} else if err != nil {
		return err
	}
	reader := p.endpointCluster(access, connectOptions{})
	running := reader.AsRunning(ctx, &cluster)
	token, err := reader.RayToken(ctx, running)
	env[rayspec.EnvAuthMode] = authMode(running.Auth.TokenMode && err == nil)
	switch {
	case err != nil:
		p.note("Only an exposed ray:// address will work, where the proxy adds Ray's token. The cause: %v", err)
	case token != "":
		env[envAuthTokenPath] = filepath.Join(dir, "ray-token")
		return os.WriteFile(env[envAuthTokenPath], []byte(token), 0o600)
	case running.Auth.TokenMode && !hasOwnRayToken():
		p.note("The cluster sets up Ray's token mode by hand. Set %s to its token.", rayspec.EnvAuthToken)
	}
	return nil
}

func (p *plugin) issue(ctx context.Context, access *v1alpha1.RayAccess, dir string, o connectOptions) (credentials, error) {
	ca, leaf, err := p.endpointCluster(access, o).Certificate(ctx)
	if err != nil {
		return credentials{}, err
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), checkReplaceable(dir)); err != nil {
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
	cert := read(pki.CertFile)
	key := read(pki.KeyFile)
	if len(cert)+len(key)+len(read(pki.CACertFile)) == 0 {
		return nil
	}
	if pair, err := pki.ParsePair(cert, key); err != nil || !pki.IsFromPlugin(pair.Cert) {
		return fmt.Errorf("%s holds a certificate or key that this command did not write: choose another --dir", dir)
	}
	return nil
}
