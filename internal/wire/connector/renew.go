package connector

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

// renewEvery is short, since any replica may get a renewal, and each must get one within the 15 minutes that a stream outlasts its token.
const renewEvery = 20 * time.Second

// keepRenewing shows the proxy the current credential until done is called, so that a stream can outlive the one that opened it.
func (c *Connector) keepRenewing() (done func()) {
	_, done = c.renewing.Join("", func(whileOpen context.Context) *time.Timer {
		every := cmp.Or(c.RenewEvery, renewEvery)
		timer := time.AfterFunc(every, func() { wait.UntilWithContext(whileOpen, c.renew, every) })
		context.AfterFunc(whileOpen, func() { timer.Stop() }) // Most requests end sooner.
		return timer
	})
	return done
}

// renew ignores failures, since many more attempts follow before a stream is cut.
func (c *Connector) renew(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	remote, err := c.Locate(ctx)
	if err != nil || remote.DialClient != nil {
		return
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, remote.URL.JoinPath(proxyconfig.RenewPath).String(), nil)
	if err != nil {
		return
	}
	request.Close = true // The next one may then reach another replica.
	if response, err := remote.Transport.RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
}
