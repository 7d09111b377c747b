// Package harness runs real control planes, KubeRay, Ray and rayguard as local
// processes, for the tests, the benchmark and the demo.
package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Modules whose files the harness reads.
const (
	KubeRayModule       = "github.com/ray-project/kuberay/ray-operator"
	OpenShiftModule     = "github.com/openshift/api"
	networkPolicyModule = "sigs.k8s.io/network-policy-api"
	GatewayModule       = "sigs.k8s.io/gateway-api"
)

// Root is the repository's top folder.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "PROJECT")); err == nil {
			break
		}
	}
	return cmp.Or(os.Getenv("ROOT"), dir)
})

// Bin returns a path in the folder into which the Makefile installs tools.
func Bin(path ...string) string {
	return filepath.Join(cmp.Or(os.Getenv("BIN"), filepath.Join(Root(), "bin")), filepath.Join(path...))
}

// Released returns a path in the source tree of the last release, which make e2e unpacks and builds.
func Released(path ...string) string { return Bin("released", filepath.Join(path...)) }

// Rayguard is the binary under test. make test sets one with the race detector.
func Rayguard() string { return cmp.Or(os.Getenv("RAYGUARD_BINARY"), Bin("rayguard")) }

var moduleDirs sync.Map

// ModuleDir returns the files of a module: at the version in go.mod, unless module ends in @version.
func ModuleDir(ctx context.Context, module string) (string, error) {
	if dir, ok := moduleDirs.Load(module); ok {
		return dir.(string), nil
	}
	download := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	download.Dir = Root()
	output, err := download.Output()
	var found struct{ Dir string }
	if err != nil || json.Unmarshal(output, &found) != nil {
		return "", fmt.Errorf("finding the module %s: %w: %s", module, err, output)
	}
	moduleDirs.Store(module, found.Dir)
	return found.Dir, nil
}

// ReadObjects reads a manifest file.
func ReadObjects(path string) ([]*unstructured.Unstructured, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	objects, err := Objects(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return objects, nil
}
