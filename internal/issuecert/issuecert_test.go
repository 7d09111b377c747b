package issuecert

import (
	"crypto/tls"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"
	is "gotest.tools/v3/assert/cmp"
	"gotest.tools/v3/fs"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/internal/shared/names"
)

func TestCertificateNamesThePodAndLeavesTheCAKeyBehind(t *testing.T) {
	ca, err := pki.NewAuthority(pki.ClusterCAName, time.Now(), time.Hour)
	assert.NilError(t, err)
	in := fs.NewDir(t, "ca", fs.WithFile("ca.crt", string(ca.CertPEM)), fs.WithFile("ca.key", string(ca.KeyPEM)),
		fs.WithFile("resolv.conf", "# generated\r\nsearch team.svc.corp.internal svc.corp.internal. corp.internal\r\n"))
	out := t.TempDir()
	args := []string{"--ca-dir", in.Path(), "--out-dir", out, "--resolv-conf", in.Join("resolv.conf"), "--receipt", in.Join("receipt"), "--namespace=team", "--subdomain=nodes", "--service=head.team", "--host=client.example"}

	t.Setenv(names.EnvPodIPs, "")
	assert.ErrorContains(t, Run(args, io.Discard), "status.podIPs")
	t.Setenv(names.EnvPodIPs, "10.1.2.3,fd00::7")

	hostname, _ := os.Hostname()
	hostname, _, _ = strings.Cut(hostname, ".")
	for range 2 { // The kubelet runs init containers again when it makes the pod's sandbox anew.
		assert.NilError(t, Run(args, io.Discard))
	}

	pair, err := tls.LoadX509KeyPair(filepath.Join(out, "tls.crt"), filepath.Join(out, "tls.key"))
	assert.NilError(t, err)
	for _, host := range strings.Fields("10.1.2.3 fd00::7 127.0.0.1 localhost head head.team.svc head.team.svc.cluster.local head.team.svc.corp.internal client.example " +
		"10-1-2-3.team.pod.corp.internal " + hostname + ".nodes.team.svc.corp.internal") {
		assert.Check(t, pair.Leaf.VerifyHostname(host))
	}
	assert.Assert(t, fs.Equal(out, fs.Expected(t, fs.MatchAnyFileMode,
		fs.WithFile("ca.crt", string(ca.CertPEM), fs.WithMode(0o444)),
		fs.WithFile("tls.crt", "", fs.MatchAnyFileContent, fs.WithMode(0o444)), fs.WithFile("tls.key", "", fs.MatchAnyFileContent, fs.WithMode(0o444)))))
	receipt, err := os.ReadFile(in.Join("receipt"))
	assert.NilError(t, err)
	assert.Assert(t, is.Contains(string(receipt), ca.KeyID()))
}
