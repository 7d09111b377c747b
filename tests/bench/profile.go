package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/rayguard/rayguard/tests/harness"
)

func saveProfile(ctx context.Context, c *http.Client, url, dir, name string) {
	answer, err := harness.Fetch(ctx, c, http.MethodGet, url, "", "")
	if err = errors.Join(err, os.MkdirAll(dir, 0o750), os.WriteFile(filepath.Join(dir, name), []byte(answer.Body), 0o600)); err != nil {
		fmt.Println("no profile:", err)
	}
}

func (f *fleet) saveHeap(ctx context.Context, dir string) {
	saveProfile(ctx, http.DefaultClient, "http://"+f.pprof+"/debug/pprof/heap?gc=1", dir, "operator-heap.pprof")
}

// startProfiles saves CPU profiles of the next seconds to dir. What it returns waits for them, and adds the operator's heap.
func (f *fleet) startProfiles(ctx context.Context, dir string) (finish func()) {
	const cpu = "/debug/pprof/profile?seconds=5"
	var saving sync.WaitGroup
	saving.Go(func() { saveProfile(ctx, http.DefaultClient, "http://"+f.pprof+cpu, dir, "operator-cpu.pprof") })
	saving.Go(func() {
		admin, err := rest.HTTPClientFor(f.Config)
		if err != nil {
			fmt.Println("no profile:", err)
			return
		}
		saveProfile(ctx, admin, strings.TrimSuffix(f.Config.Host, "/")+cpu, dir, "apiserver-cpu.pprof")
	})
	return func() {
		saving.Wait()
		f.saveHeap(ctx, dir)
	}
}
