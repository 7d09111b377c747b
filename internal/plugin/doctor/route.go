package doctor

import (
	"bufio"
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/rayguard/rayguard/internal/wire/connector"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

func (d *Doctor) webSocket(ctx context.Context) Result {
	const remedy = "Let your router or load balancer pass WebSockets. Log streams and ray:// need them."
	options := &websocket.DialOptions{HTTPClient: d.web}
	socket, _, err := websocket.Dial(ctx, d.siteURL(proxyconfig.SelfTestSocket), options) //nolint:bodyclose // Dial owns it.
	if err != nil {
		return failed(remedy, "None can be opened: %v", err)
	}
	defer func() { _ = socket.CloseNow() }()
	err = socket.Write(ctx, websocket.MessageBinary, []byte("hello"))
	if err == nil {
		_, _, err = socket.Read(ctx)
	}
	if err != nil {
		return failed(remedy, "It opens, but carries no message: %v", err)
	}
	return passed("A message went there and back.")
}

func (d *Doctor) upload(ctx context.Context) Result {
	const remedy = "Lift your router's limit on the size of requests. A job's working directory may have hundreds of MiB."
	const mebibytes = proxyconfig.SelfTestUploadBytes >> 20
	body := bytes.NewReader(make([]byte, proxyconfig.SelfTestUploadBytes))
	answer, err := fetch(ctx, d.web, d.siteURL(proxyconfig.SelfTestUpload), body)
	switch {
	case err != nil:
		return failed(remedy, "An upload of %d MiB is broken off: %v", mebibytes, err)
	case answer.body != strconv.Itoa(proxyconfig.SelfTestUploadBytes):
		return failed(remedy, "An upload of %d MiB does not arrive whole. The answer is %s.", mebibytes, answer.Status)
	default:
		return passed("%d MiB arrived whole.", mebibytes)
	}
}

// streaming gives up long before the proxy ends its answer, so a first line can only have come unbuffered.
func (d *Doctor) streaming(ctx context.Context) Result {
	const remedy = "Turn off your router's buffering of answers. A model's tokens would otherwise all arrive at the end."
	ctx, cancel := context.WithTimeout(ctx, proxyconfig.SelfTestHold/2)
	defer cancel()
	var line string
	if response, err := connector.Get(ctx, d.web.Transport, d.site.JoinPath(proxyconfig.SelfTestStream)); err == nil {
		defer response.Body.Close()
		line, _ = bufio.NewReader(response.Body).ReadString('\n')
	}
	if !strings.HasPrefix(line, "data:") {
		return failed(remedy, "The first line of an answer does not arrive while the answer is open.")
	}
	return passed("The first line of an answer arrived before its end.")
}

func (d *Doctor) silence(ctx context.Context) Result {
	if d.Silence == 0 {
		return skipped("To test how long an answer may take, add a flag such as --silence 5m.")
	}
	start := time.Now()
	answer, err := fetch(ctx, d.web, d.siteURL(proxyconfig.SelfTestSilence)+"?for="+url.QueryEscape(d.Silence.String()), nil)
	if err != nil || answer.StatusCode != http.StatusOK || !answer.isFromProxy() {
		return failed("Raise the idle and request timeouts of your router and load balancer.",
			"A request that waited for its answer was ended after %s.", time.Since(start).Round(time.Second))
	}
	return passed("A request waited %s for its answer.", d.Silence)
}
