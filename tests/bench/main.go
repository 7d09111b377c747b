// Command bench measures rayguard on a real API server. Run it with make bench.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rayguard/rayguard/api/v1alpha1"
)

type bench struct {
	clusters, large, runs int
	profiles              string
}

const usualParts = "proxy,apps,keys,streams,client,distance,tenant,worst-tenant,dedicated,shared,wildcard,preview,restart,scale-up," +
	"large-neighbour,large-history,large-fleet"

var summary = figures{values: map[string][]float64{}}

func main() {
	var b bench
	flag.IntVar(&b.clusters, "clusters", 1000, "how many clusters")
	flag.IntVar(&b.large, "large", 10000, "how many in the large runs")
	flag.IntVar(&b.runs, "runs", 3, "how often to run each part but the large ones")
	flag.StringVar(&b.profiles, "profiles", "", "a folder for profiles of the operator and the API server")
	only := flag.String("only", usualParts, "the parts to run")
	bare := flag.String("bare-proxy", "", "serve as the bare reverse proxy: LISTEN,UPSTREAM,CERT_DIR")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *bare != "" {
		stop()
		err = serveBare(strings.Split(*bare, ","))
	} else {
		err = b.run(ctx, *only)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b bench) run(ctx context.Context, only string) error {
	fmt.Printf("%d cores, %s\n", runtime.NumCPU(), runtime.Version())
	parts := map[string]func() error{
		"proxy":           func() error { return measureProxy(ctx) },
		"apps":            func() error { return b.measureApps(ctx) },
		"keys":            func() error { return measureKeys(ctx) },
		"streams":         func() error { return measureStreams(ctx) },
		"distance":        func() error { return measureDistantUpload(ctx) },
		"client":          func() error { return measureClient(ctx) },
		"tenant":          func() error { return measureTenant(ctx) },
		"worst-tenant":    func() error { return measureWorstTenant(ctx) },
		"dedicated":       func() error { return b.measure(ctx, b.clusters, v1alpha1.ProxyDedicated) },
		"shared":          func() error { return b.measure(ctx, b.clusters, v1alpha1.ProxyShared) },
		"wildcard":        func() error { return b.measureWildcard(ctx) },
		"preview":         func() error { return b.measurePreview(ctx) },
		"restart":         func() error { return b.measureRunning(ctx) },
		"scale-up":        func() error { return measureScaleUp(ctx) },
		"large-neighbour": func() error { return measureWorstNeighbour(ctx) },
		"large-history":   func() error { return measureRecords(ctx) },
		"large-fleet":     func() error { return b.measureLargeFleet(ctx) },
	}
	for name := range strings.SplitSeq(only, ",") {
		if parts[name] == nil {
			return fmt.Errorf("--only names %q: choose from %v", name, slices.Sorted(maps.Keys(parts)))
		}
	}
	for name := range strings.SplitSeq(only, ",") {
		for run := 0; run == 0 || (run < b.runs && !strings.HasPrefix(name, "large-")); run++ {
			if err := parts[name](); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	summary.print()
	return nil
}

// memoryMiB reads a field such as VmHWM from a process's status.
func memoryMiB(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := regexp.MustCompile(field + `:\s+(\d+) kB`).FindSubmatch(status)
	if match == nil {
		panic("the benchmark needs Linux's /proc, and a process that is still running")
	}
	kib, _ := strconv.ParseFloat(string(match[1]), 64)
	return kib / 1024
}
