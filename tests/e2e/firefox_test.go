//go:build e2e && matrix

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/rayguard/rayguard/tests/harness"
)

// firefox is a tab that is driven over WebDriver BiDi.
type firefox struct {
	connection *websocket.Conn
	tab        string
	lastID     int
}

// openFirefox starts one at page. It reaches every host but otherHost at entry.
func (s stage) openFirefox(entry, otherHost, page string) (f *firefox, closeBrowser func()) {
	s.T.Helper()
	profile, port := s.T.TempDir(), harness.FreePort()
	resolver := harness.NewResolver(entry)
	s.T.Cleanup(resolver.Close)
	_, resolversPort, _ := net.SplitHostPort(resolver.Listener.Addr().String())
	preferences := fmt.Sprintf(`
		user_pref("network.proxy.type", 1);
		user_pref("network.proxy.ssl", "127.0.0.1");
		user_pref("network.proxy.ssl_port", %s);
		user_pref("network.proxy.no_proxies_on", %q);
		user_pref("network.manage-offline-status", false);`, resolversPort, otherHost)
	s.Must(os.WriteFile(filepath.Join(profile, "user.js"), []byte(preferences), 0o600))
	browser, err := harness.StartProcess(profile, "firefox-esr", []string{"HOME=" + profile}, "--headless", "--profile", profile, "--remote-debugging-port", fmt.Sprint(port))
	s.Must(err)

	f = &firefox{}
	s.Must(browser.WaitUntil(ctx, patience, func() (err error) {
		f.connection, _, err = websocket.Dial(ctx, "ws://"+harness.Loopback(port)+"/session", nil) //nolint:bodyclose // The library closes it.
		return err
	}))
	_, err = f.call("session.new", `{"capabilities": {"alwaysMatch": {"acceptInsecureCerts": true}}}`)
	s.Must(err)
	created, err := f.call("browsingContext.create", `{"type": "tab"}`)
	s.Must(err)
	f.tab = created.Context
	_, err = f.call("browsingContext.navigate", fmt.Sprintf(`{"context": %q, "url": %q, "wait": "none"}`, f.tab, page))
	s.Must(err)
	return f, browser.Stop
}

type bidiResult struct {
	Context          string
	Result           struct{ Value string }
	ExceptionDetails struct{ Text string }
}

func (f *firefox) call(method, params string) (bidiResult, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	f.lastID++
	if err := f.connection.Write(limited, websocket.MessageText, fmt.Appendf(nil, `{"id": %d, "method": %q, "params": %s}`, f.lastID, method, params)); err != nil {
		return bidiResult{}, err
	}
	var answer struct {
		Message string
		Result  bidiResult
	}
	if err := wsjson.Read(limited, f.connection, &answer); err != nil {
		return bidiResult{}, err
	}
	if failure := answer.Message + answer.Result.ExceptionDetails.Text; failure != "" {
		return bidiResult{}, errors.New(failure)
	}
	return answer.Result, nil
}

func (f *firefox) evaluate(script string) (string, error) {
	expression, err := json.Marshal(script)
	if err != nil {
		return "", err
	}
	answer, err := f.call("script.evaluate", fmt.Sprintf(`{"expression": %s, "target": {"context": %q}, "awaitPromise": true}`, expression, f.tab))
	return answer.Result.Value, err
}
