package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rayguard/rayguard/tests/harness"
)

const (
	streamedAnswers = 100_000
	quietCalls      = 2000
)

// streamingModel sends its headers first. Under /hold it then stays silent, and otherwise it echoes the request in pieces.
func streamingModel(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	_ = control.EnableFullDuplex()
	w.Header().Set("Content-Type", "text/event-stream")
	_ = control.Flush()
	prompt, _ := io.ReadAll(r.Body)
	for piece := range slices.Chunk(prompt, 512) {
		_, _ = w.Write(piece)
		_ = control.Flush()
	}
	if r.URL.Path == "/hold" {
		<-r.Context().Done()
	}
}

// modelCaller is one user of a published port.
type modelCaller struct {
	client     *http.Client
	url, token string
}

func (c modelCaller) post(ctx context.Context, path string, body io.Reader) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	return c.client.Do(request)
}

// echoes reports whether a prompt came back whole.
func (c modelCaller) echoes(ctx context.Context, prompt string, chunked bool) bool {
	var body io.Reader = strings.NewReader(prompt)
	if chunked {
		body = io.MultiReader(body)
	}
	response, err := c.post(ctx, "/", body)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	echo, err := io.ReadAll(response.Body)
	return err == nil && string(echo) == prompt
}

// hold opens a stream that lasts until ctx ends, and reports whether there was room for it.
func (c modelCaller) hold(ctx context.Context) bool {
	response, err := c.post(ctx, "/hold", strings.NewReader(strings.Repeat("x", 1024))) //nolint:bodyclose // The end of ctx closes it.
	if err == nil && response.StatusCode != http.StatusOK {
		_, _ = io.Copy(io.Discard, response.Body)
	}
	return err == nil && response.StatusCode == http.StatusOK
}

// measureStreams measures a Shared proxy with its default memory under a model's traffic.
func measureStreams(ctx context.Context) error {
	model, port := harness.ServeApp(http.HandlerFunc(streamingModel))
	defer model.Close()
	return withModel(ctx, 1, port, func(f *fleet, proxy *harness.Proxy, url string) error {
		busy, busyErr := f.newCaller(ctx, proxy, namespaceOf(0), "busy", url)
		quiet, err := f.newCaller(ctx, proxy, namespaceOf(0), "quiet", url)
		if err := errors.Join(busyErr, err); err != nil {
			return err
		}
		countCutAnswers(ctx, busy)
		alone, err := slowestPercent(ctx, quiet)
		return errors.Join(err, measureFlood(ctx, "a flooding caller", proxy, busy, quiet, alone))
	})
}

// newCaller has connections of its own.
func (f *fleet) newCaller(ctx context.Context, proxy *harness.Proxy, namespace, name, url string) (modelCaller, error) {
	token, err := harness.NewUser(ctx, f.Client, namespace, name, "rayguard-app-user")
	own := &http.Client{Transport: proxy.HTTP.Transport.(*http.Transport).Clone()}
	works := func() error { return call(ctx, own, http.MethodPost, url, token, "") }
	return modelCaller{client: own, url: url, token: token}, errors.Join(err, harness.Wait(ctx, time.Minute, works))
}

func countCutAnswers(ctx context.Context, caller modelCaller) {
	var cut atomic.Int64
	var group errgroup.Group
	group.SetLimit(connections)
	for i := range streamedAnswers {
		group.Go(func() error {
			size := 200
			if i%50 < 2 { // Too large for the proxy to read first.
				size = 8000
			}
			if !caller.echoes(ctx, strings.Repeat(fmt.Sprintf("%06d", i), size), i%10 == 0) {
				cut.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait()
	summary.add(fmt.Sprint("streamed answers that were cut or changed, of ", streamedAnswers), float64(cut.Load()))
}

// measureFlood takes the quiet caller's 99th percentile while it was alone.
func measureFlood(ctx context.Context, load string, proxy *harness.Proxy, busy, quiet modelCaller, alone float64) error {
	flooding, stop := context.WithCancel(ctx)
	var flood sync.WaitGroup
	defer flood.Wait()
	defer stop()
	streams := 0
	for busy.hold(flooding) {
		streams++
	}
	summary.add(load+", streams held open", float64(streams))
	for range connections {
		flood.Go(func() {
			for flooding.Err() == nil {
				busy.hold(flooding)
			}
		})
	}
	beside, err := slowestPercent(ctx, quiet)
	summary.add(load+", peak MiB of the proxy", memoryMiB(proxy.PID(), "VmHWM"))
	summary.add(load+", a quiet caller's 99th percentile alone, in ms", alone)
	summary.add(load+", the same beside it, as a multiple", beside/alone)
	return err
}

// slowestPercent returns the 99th percentile in milliseconds.
func slowestPercent(ctx context.Context, caller modelCaller) (float64, error) {
	var times []float64
	for range quietCalls {
		started := time.Now()
		if !caller.echoes(ctx, "prompt", false) {
			return 0, errors.New("the quiet caller was refused")
		}
		times = append(times, 1000*time.Since(started).Seconds())
		time.Sleep(2 * time.Millisecond)
	}
	slices.Sort(times)
	return times[quietCalls*99/100], nil
}
