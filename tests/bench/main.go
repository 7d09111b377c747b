// Command bench measures rayguard on a real API server. Run it with make bench.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
)

type bench struct {
	clusters, large int
	profiles        string
}

func main() {
	var b bench
	flag.IntVar(&b.clusters, "clusters", 1000, "how many clusters")
	flag.IntVar(&b.large, "large", 10000, "how many in the large run")
	flag.StringVar(&b.profiles, "profiles", "", "a folder for the operator's CPU and heap profiles")
	only := flag.String("only", "proxy,dedicated,shared,large", "the parts to run; large is compared with dedicated")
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
	var base usage
	for _, part := range []struct {
		name string
		run  func() error
	}{
		{"proxy", func() error { return measureProxy(ctx) }},
		{"dedicated", func() (err error) { base, err = b.dedicated(ctx); return err }},
		{"shared", func() error { return b.shared(ctx) }},
		{"large", func() error { return b.scaled(ctx, base) }},
	} {
		if strings.Contains(only, part.name) {
			if err := part.run(); err != nil {
				return fmt.Errorf("%s: %w", part.name, err)
			}
		}
	}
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
