package main

import (
	"crypto/sha1" //nolint:gosec // The fastest hash that oauth2-proxy takes.
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rayguard/rayguard/internal/secrets/pki"
	"github.com/rayguard/rayguard/tests/harness"
)

// serveBare keeps its connections to the upstream, as any proxy must for a fair comparison.
func serveBare(args []string) error {
	if len(args) != 3 {
		return errors.New("--bare-proxy takes LISTEN,UPSTREAM,CERT_DIR")
	}
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: args[1]})
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: connections * 4}
	server := &http.Server{Addr: args[0], Handler: proxy, ReadHeaderTimeout: time.Minute}
	return server.ListenAndServeTLS(filepath.Join(args[2], pki.CertFile), filepath.Join(args[2], pki.KeyFile))
}

func (f *fleet) certFile() string { return filepath.Join(f.CertDir, pki.CertFile) }
func (f *fleet) keyFile() string  { return filepath.Join(f.CertDir, pki.KeyFile) }

func (f *fleet) clientFor(address string) *http.Client {
	return harness.HTTPSClient(address, f.Certificate.CA.CertPEM, "127.0.0.1")
}

func (f *fleet) runOAuth2Proxy(args ...string) error {
	_, err := f.Run(harness.Bin("oauth2-proxy"), nil, append(args, "--provider=github", "--client-id=none", "--client-secret=none",
		"--cookie-secret=0123456789abcdef", "--email-domain=*", "--request-logging=false", "--auth-logging=false")...)
	return err
}

// startPeers starts the bare proxy, and oauth2-proxy at its fastest: with no authentication and no log.
func (f *fleet) startPeers(upstream string) ([]*http.Client, error) {
	bare, peer := harness.Loopback(harness.FreePort()), harness.Loopback(harness.FreePort())
	self, selfErr := os.Executable()
	_, bareErr := f.Run(self, nil, "--bare-proxy="+strings.Join([]string{bare, upstream, f.CertDir}, ","))
	peerErr := f.runOAuth2Proxy("--https-address="+peer, "--http-address=", "--upstream=http://"+upstream,
		"--tls-cert-file="+f.certFile(), "--tls-key-file="+f.keyFile(), "--skip-auth-route=.*")
	return []*http.Client{f.clientFor(bare), f.clientFor(peer)}, errors.Join(selfErr, bareErr, peerErr)
}

func (f *fleet) startTraefik(upstream string) (*http.Client, error) {
	address, file := harness.Loopback(harness.FreePort()), filepath.Join(f.Dir, "traefik.yaml")
	writeErr := os.WriteFile(file, fmt.Appendf(nil, `
http:
  routers: {model: {rule: "PathPrefix(\"/\")", service: model, tls: {}}}
  services: {model: {loadBalancer: {servers: [{url: "http://%s"}]}}}
tls: {stores: {default: {defaultCertificate: {certFile: %q, keyFile: %q}}}}
`, upstream, f.certFile(), f.keyFile()), 0o600)
	_, err := f.Run(harness.Bin("env", "node", "bin", "traefik"), nil,
		"--global.checknewversion=false", "--global.sendanonymoususage=false", "--entrypoints.web.address="+address, "--providers.file.filename="+file)
	return f.clientFor(address), errors.Join(writeErr, err)
}

const nginxConfig = `
daemon off;
user root; # It is ignored for anyone else.
worker_processes auto;
pid nginx.pid;
events {}
http {
  access_log off;
  ssl_certificate %s;
  ssl_certificate_key %s;
  keepalive_requests 1000000;
  proxy_http_version 1.1;
  proxy_set_header Connection "";
  upstream model { server %s; keepalive 64; }
  upstream oauth { server %s; keepalive 64; }
  server {
    listen %s ssl;
    location / { proxy_pass http://model; }
  }
  server {
    listen %s ssl;
    location / { auth_request /oauth2/auth; proxy_pass http://model; }
    location = /oauth2/auth {
      proxy_pass http://oauth;
      proxy_pass_request_body off;
      proxy_set_header Content-Length "";
      proxy_set_header Connection "";
      proxy_set_header Authorization "Basic %s";
    }
  }
}
`

// startNginx returns a way through nginx alone, and one on which it asks oauth2-proxy about each request.
// That checks a password, which costs it less than a cookie or a token would.
func (f *fleet) startNginx(upstream string) (alone, asking *http.Client, err error) {
	address := func() string { return harness.Loopback(harness.FreePort()) }
	oauth, open, guarded := address(), address(), address()
	config, passwords := filepath.Join(f.Dir, "nginx.conf"), filepath.Join(f.Dir, "htpasswd")
	hash := sha1.Sum([]byte("password")) //nolint:gosec // As above.
	encode := base64.StdEncoding.EncodeToString
	err = errors.Join(
		os.MkdirAll(filepath.Join(f.Dir, "var", "tmp", "nginx"), 0o750),
		os.WriteFile(passwords, []byte("user:{SHA}"+encode(hash[:])), 0o600),
		os.WriteFile(config, fmt.Appendf(nil, nginxConfig, f.certFile(), f.keyFile(), upstream, oauth, open, guarded, encode([]byte("user:password"))), 0o600),
		f.runOAuth2Proxy("--http-address="+oauth, "--upstream=static://202", "--htpasswd-file="+passwords))
	_, runErr := f.Run(harness.Bin("env", "nginx", "bin", "nginx"), nil, "-p", f.Dir, "-c", config, "-e", "stderr")
	return f.clientFor(open), f.clientFor(guarded), errors.Join(err, runErr)
}
