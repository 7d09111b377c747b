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

// startProfiles saves CPU profiles of the next seconds to dir. What it returns waits for them, and adds the operator's heap.
func (f *fleet) startProfiles(ctx context.Context, dir string) (finish func()) {
	const cpu = "/debug/pprof/profile?seconds=5"
	save := func(c *http.Client, url, name string) {
		answer, err := harness.Fetch(ctx, c, http.MethodGet, url, "", "")
		if err = errors.Join(err, os.MkdirAll(dir, 0o750), os.WriteFile(filepath.Join(dir, name), []byte(answer.Body), 0o600)); err != nil {
			fmt.Println("no profile:", err)
		}
	}
	var saving sync.WaitGroup
	saving.Go(func() { save(http.DefaultClient, "http://"+f.pprof+cpu, "operator-cpu.pprof") })
	saving.Go(func() {
		admin, err := rest.HTTPClientFor(f.Config)
		if err != nil {
			fmt.Println("no profile:", err)
			return
		}
		save(admin, strings.TrimSuffix(f.Config.Host, "/")+cpu, "apiserver-cpu.pprof")
	})
	return func() {
		saving.Wait()
		save(http.DefaultClient, "http://"+f.pprof+"/debug/pprof/heap?gc=1", "operator-heap.pprof")
	}
}
