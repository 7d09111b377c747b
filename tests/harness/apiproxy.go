package harness

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
)

// Request is one request that passed an APIProxy.
type Request struct {
	Method, Path string
	Query        url.Values
	// Review is the body of a TokenReview or SubjectAccessReview.
	Review string
}

// IsWrite reports whether the request can change an object. Reviews and dry runs cannot.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.Path, "reviews") && !r.Query.Has("dryRun")
}

func (r Request) String() string { return r.Method + " " + r.Path }

// Interceptor stands between a client and the API server, which next leads to.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// APIProxy is a loopback proxy before the API server that records requests, and can make them fail.
type APIProxy struct {
	// Config reaches the API server through the APIProxy. It has no credentials.
	Config *rest.Config

	mu          sync.Mutex
	requests    []Request
	interceptor Interceptor
}

// NewAPIProxy starts an APIProxy that Stop will end.
func (c *Cluster) NewAPIProxy() (*APIProxy, error) {
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		return nil, err
	}
	next := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) },
	}
	front := &APIProxy{}
	server, certificate, err := c.ServeTLS(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An HTTP/2 client stops sending once it sees a refusal, and ReverseProxy would wait for the rest before it ends the answer.
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		request := Request{Method: r.Method, Path: r.URL.Path, Query: r.URL.Query()}
		if strings.HasSuffix(request.Path, "reviews") {
			request.Review = string(body)
		}
		front.mu.Lock()
		front.requests = append(front.requests, request)
		intercept := front.interceptor
		front.mu.Unlock()
		if intercept == nil {
			next.ServeHTTP(w, r)
		} else {
			intercept(w, r, next)
		}
	}))
	if err != nil {
		return nil, err
	}
	front.Config = &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: certificate.CA.CertPEM}}
	return front, nil
}

// ServeTLS serves handler on loopback until Stop, with a new certificate for that address and hosts.
func (c *Cluster) ServeTLS(handler http.Handler, hosts ...string) (*httptest.Server, Certificate, error) {
	certificate, err := NewCertificate(append(hosts, "127.0.0.1")...)
	if err != nil {
		return nil, Certificate{}, err
	}
	pair, err := tls.X509KeyPair(certificate.Leaf.CertPEM, certificate.Leaf.KeyPEM)
	if err != nil {
		return nil, Certificate{}, err
	}
	server := httptest.NewUnstartedServer(handler)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	server.StartTLS()
	c.onStop(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server, certificate, nil
}

// Intercept sets the interceptor; nil removes it.
func (f *APIProxy) Intercept(interceptor Interceptor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.interceptor = interceptor
}

// Mark returns a function that lists the requests since this call.
func (f *APIProxy) Mark() func() []Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	start := len(f.requests)
	return func() []Request {
		f.mu.Lock()
		defer f.mu.Unlock()
		return slices.Clone(f.requests[start:])
	}
}
