//go:build browser

// Package browser signs a real Chromium in to a real Ray's dashboard. Run it with make test-browser.
package browser

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/tests/harness"
	"github.com/rayguard/rayguard/tests/testenv"
)

const redisPassword, apiKey = "not-for-viewers", "only-for-users"

var (
	platform *harness.Installation
	ray      *harness.Ray
)

func TestMain(m *testing.M) { os.Exit(run(m)) }

func run(m *testing.M) int {
	harness.StopOnInterrupt()
	cluster, err := harness.Start(context.Background(), harness.KubeRay, harness.OpenShift)
	if err == nil {
		defer cluster.Stop()
		err = start(context.Background(), cluster)
	}
	if err != nil {
		fmt.Println(err)
		return 1
	}
	return m.Run()
}

// rayToken is what the local Ray demands.
const rayToken = "rays-own-token"

func start(ctx context.Context, cluster *harness.Cluster) (err error) {
	if platform, err = cluster.InstallRayguard(ctx); err != nil {
		return err
	}
	if _, err = platform.Start(ctx); err != nil {
		return err
	}
	if ray, err = cluster.StartRay(ctx, platform.CertDir, rayToken, harness.FreePort(), "--redis-password="+redisPassword); err != nil {
		return err
	}
	output, err := harness.RunRayTool(ctx, cluster.Dir, harness.TokenEnv(rayToken), "ray", "job", "submit", "--address=http://"+harness.Loopback(ray.DashboardPort),
		"--submission-id=training", `--runtime-env-json={"env_vars": {"API_KEY": "`+apiKey+`"}}`, "--", "python", "-c", "import ray; ray.init(); print('loss', 'is falling')")
	if err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

// tab is a Chromium that reaches every dashboard through a router, which takes turns among a proxy's replicas.
type tab struct {
	*testenv.Env
	ctx      context.Context
	replicas atomic.Pointer[[]*harness.Proxy]
	// refused collects the paths that the proxy answered with 403.
	refused     sync.Map
	lastCookies atomic.Value
	// expired leaves out the cookies of a session, as a browser does once that has expired.
	expired atomic.Bool
	// offline breaks each connection off.
	offline atomic.Bool
}

func (b *tab) RoundTrip(r *http.Request) (*http.Response, error) {
	if b.offline.Load() {
		panic(http.ErrAbortHandler)
	}
	replicas := *b.replicas.Load()
	if b.expired.Load() {
		r.Header.Set("Cookie", strings.ReplaceAll(r.Header.Get("Cookie"), "__Host-rayguard-session-", "expired-"))
	}
	b.lastCookies.Store(r.Header.Get("Cookie"))
	response, err := replicas[turn.Add(1)%int64(len(replicas))].HTTP.Transport.RoundTrip(r)
	if err == nil && response.StatusCode == http.StatusForbidden {
		b.refused.Store(r.URL.Path, true)
	}
	return response, err
}

var turn atomic.Int64

func newTab(s *testenv.Env, replicas ...*harness.Proxy) *tab {
	b := &tab{Env: s}
	b.replicas.Store(&replicas)
	router, _, err := platform.ServeTLS(&httputil.ReverseProxy{Transport: b, Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "https", r.In.Host }})
	s.Must(err)
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("ignore-certificate-errors", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("host-resolver-rules", fmt.Sprintf("MAP *.%s %s, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", harness.IngressDomain, router.Listener.Addr())))
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	ctx, cancel := context.WithTimeout(s.Ctx(), 5*time.Minute)
	allocator, stopAllocator := chromedp.NewExecAllocator(ctx, options...)
	var stopTab func()
	b.ctx, stopTab = chromedp.NewContext(allocator)
	s.T.Cleanup(func() { stopTab(); stopAllocator(); cancel() })
	assert.NilError(s.T, chromedp.Do(b.ctx, chromedp.EmulateViewport(1100, 640)), "install Chromium, or set CHROMIUM to its path")
	return b
}

func (b *tab) script(code string) (string, error) {
	ctx, cancel := context.WithTimeout(b.ctx, 20*time.Second)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string](code, func(p *runtime.EvaluateParams) { p.AwaitPromise = new(true) }))
}

func (b *tab) eval(format string, args ...any) string {
	b.T.Helper()
	result, err := b.script(fmt.Sprintf(format, args...))
	b.Must(err)
	return result
}

// open does not wait for the page, since it may redirect several times. shows does.
func (b *tab) open(address string) {
	b.T.Helper()
	b.eval(`window.leaving = true, setTimeout(() => {
		const to = new URL(%q), samePage = to.href.split("#")[0] == location.href.split("#")[0]
		if (samePage) { history.replaceState(null, "", to); location.reload() } else { location.href = to }
	}), ""`, address)
}

func (b *tab) shows(text string) {
	b.T.Helper()
	b.Eventually(func() error {
		page, err := b.script(`window.leaving ? "" : location.href + "\n" + document.body.innerText`)
		if err == nil && !strings.Contains(page, text) {
			err = fmt.Errorf("no %q on %.600s", text, page)
		}
		return err
	})
}

func (b *tab) fetch(method, path string) string {
	b.T.Helper()
	return b.eval(`fetch(%q, {method: %q}).then(async r => r.status + " " + await r.text())`, path, method)
}

func (b *tab) bannerShows(text string) {
	b.T.Helper()
	b.Eventually(func() error {
		shown, err := b.script(`document.querySelector("rayguard-banner").shadowRoot.querySelector("aside").innerText`)
		return errors.Join(err, testenv.Expect(shown+" has "+text, strings.Contains(shown, text), true))
	})
}

// screenshot saves the page as a phone and a laptop show it, in light and in dark. One of our own must fit the phone's width.
func (b *tab) screenshot(name string) {
	b.T.Helper()
	dir := filepath.Join(harness.Root(), "artifacts", "browser")
	b.Must(os.MkdirAll(dir, 0o750))
	for _, width := range []int64{360, 1100} {
		for _, scheme := range []string{"dark", "light"} {
			media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media)
			b.Must(errors.Join(err, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 760))))
			picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			b.Must(errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), picture, 0o600)))
		}
		assert.Check(b.T, b.eval(`String(document.title.endsWith("rayguard") && document.documentElement.scrollWidth > innerWidth)`) == "false", name)
	}
}
