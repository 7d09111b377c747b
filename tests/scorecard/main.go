// Command rayguard-scorecard is a custom scorecard test. It checks what the
// built-in tests miss: "static" the bundle alone, "live" the installed operator.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	scorecard "github.com/operator-framework/api/pkg/apis/scorecard/v1alpha3"
	"github.com/operator-framework/api/pkg/manifests"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rayguard/rayguard/internal/kube/scheme"
	"github.com/rayguard/rayguard/tests/scorecard/checks"
)

// Where scorecard unpacks the bundle.
const bundleDir = "/bundle"

func main() {
	// Scorecard reads all output as one document, so nothing else may be printed.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	results, err := run(os.Args[1:])
	if err != nil {
		results = []scorecard.TestResult{{Name: "rayguard", State: scorecard.ErrorState, Errors: []string{err.Error()}}}
	}
	if err := json.NewEncoder(os.Stdout).Encode(scorecard.TestStatus{Results: results}); err != nil {
		os.Exit(1)
	}
}

func run(args []string) ([]scorecard.TestResult, error) {
	if len(args) != 1 || (args[0] != "static" && args[0] != "live") {
		return nil, fmt.Errorf("the arguments are %q: give static or live", args)
	}
	bundle, err := manifests.GetBundleFromDir(bundleDir)
	if err != nil {
		return nil, err
	}
	if args[0] == "static" {
		return checks.Static(bundle), nil
	}
	config, err := clientconfig.GetConfig()
	if err != nil {
		return nil, err
	}
	c, err := client.New(config, client.Options{Scheme: scheme.New()})
	if err != nil {
		return nil, err
	}
	return checks.Live(context.Background(), bundle, c, os.Getenv("SCORECARD_NAMESPACE")), nil
}
