//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"gotest.tools/v3/assert"

	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/testenv"
)

// openTab starts Chromium at page. It reaches the clusters' hosts at entry, and beside them only otherHost.
func (s stage) openTab(entry, otherHost, page string) (tab context.Context, closeTab func()) {
	s.T.Helper()
	return s.openTabFor(fixture.Domain, entry, otherHost, page)
}

func (s stage) openTabFor(domain, entry, otherHost, page string) (tab context.Context, closeTab func()) {
	s.T.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("ignore-certificate-errors", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("host-resolver-rules", fmt.Sprintf("MAP *.%s %s, MAP * ~NOTFOUND, EXCLUDE %s", domain, entry, otherHost)))
	if path := os.Getenv("CHROMIUM"); path != "" {
		options = append(options, chromedp.ExecPath(path))
	}
	limited, cancel := context.WithTimeout(s.T.Context(), patience)
	allocator, stopAllocator := chromedp.NewExecAllocator(limited, options...)
	tab, stopTab := chromedp.NewContext(allocator)
	assert.NilError(s.T, chromedp.Do(tab, chromedp.EmulateViewport(1100, 640)), "install Chromium, or set CHROMIUM to its path")
	_, err := evaluate(tab, `setTimeout(() => location.href = %q), ""`, page) // It may redirect, so nothing waits for one page.
	s.Must(err)
	s.Eventually(func() error {
		state, err := evaluate(tab, `location.protocol + document.readyState`)
		return errors.Join(err, testenv.Expect(state+" is loaded", strings.HasPrefix(state, "http") && strings.HasSuffix(state, "complete"), true))
	})
	return tab, func() {
		stopTab()
		stopAllocator()
		cancel()
	}
}

func evaluate(tab context.Context, format string, args ...any) (string, error) {
	limited, cancel := context.WithTimeout(tab, 30*time.Second)
	defer cancel()
	return chromedp.Run(limited, chromedp.Evaluate[string](fmt.Sprintf(format, args...), func(p *runtime.EvaluateParams) { p.AwaitPromise = new(true) }))
}
