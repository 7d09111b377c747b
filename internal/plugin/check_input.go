package plugin

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/names"
	"github.com/rayguard/rayguard/internal/platform"
	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/rayobject"
	"github.com/rayguard/rayguard/internal/rayspec"
)

// readFile takes - for standard input.
func (p *plugin) readFile(path string) ([]byte, error) {
	if path == "-" {
		return manifest.ReadText(p.In)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return manifest.ReadText(file)
}

// filesIn returns the manifests below a folder, or else path itself. Hidden folders, such as .git, are left out.
func filesIn(path string) (files []string, err error) {
	if info, _ := os.Stat(path); info == nil || !info.IsDir() {
		return []string{path}, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

func (p *plugin) surveyFiles(paths ...string) (*survey.Survey, error) {
	namespace, _, _ := p.flags.ToRawKubeConfigLoader().Namespace() // There may be no kubeconfig.
	found := &survey.Survey{}
	for _, path := range paths {
		files, err := filesIn(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			text, err := p.readFile(file)
			var objects []manifest.Object
			if err == nil {
				objects, err = manifest.Objects(text)
			}
			if err == nil {
				err = found.Add(objects, cmp.Or(namespace, metav1.NamespaceDefault))
			}
			if err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
		}
	}
	return found, nil
}

func (p *plugin) surveyCluster(ctx context.Context, allNamespaces bool, args []string) (*survey.Survey, platform.Facts, error) {
	if err := p.connect(allNamespaces); err != nil {
		return nil, platform.Facts{}, err
	}
	found, err := survey.Clusters(ctx, p.client, p.namespace)
	if err == nil {
		err = found.AddOwners(ctx, p.client, p.namespace)
	}
	if err == nil && len(args) > 0 {
		err = keepOnly(found, args[0], p.namespace)
	}
	if err != nil {
		return nil, platform.Facts{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(found.Namespaces)) {
		for _, kind := range found.Namespaces[name].Hidden {
			p.note("You may not list %s in %s, so those were not checked.", kind, name)
		}
	}
	if everywhere, err := found.AddCallers(ctx, p.client); err != nil {
		return nil, platform.Facts{}, err
	} else if !everywhere {
		p.note("You may not list pods in all namespaces, so callers and scrapers elsewhere were not checked.")
	}
	var policies v1alpha1.RayGuardPolicyList
	if err := p.client.List(ctx, &policies); err != nil && !isAbsent(err) && !apierrors.IsForbidden(err) {
		return nil, platform.Facts{}, err
	}
	found.Policies = policies.Items
	facts, err := p.platformFacts(ctx)
	return found, facts, err
}

func (p *plugin) platformFacts(ctx context.Context) (platform.Facts, error) {
	api, err := discovery.NewDiscoveryClientForConfig(p.config)
	if err != nil {
		return platform.Facts{}, err
	}
	apis, err := platform.Discover(ctx, api.RESTClient())
	// It matters only that OpenShift has a domain, which few users may read.
	return platform.Facts{APIs: apis, IngressDomain: "example"}, err
}

// keepOnly keeps the named object, and the clusters that it owns.
func keepOnly(found *survey.Survey, text, namespace string) error {
	target, err := parseTarget(text, namespace)
	if err != nil {
		return err
	}
	found.Subjects = slices.DeleteFunc(found.Subjects, func(s rayobject.Object) bool {
		owner := rayspec.Owner(&s.Meta)
		isTarget := func(kind, name string) bool { return names.ResourceOf(kind) == target.Resource && name == target.Name }
		return !isTarget(s.Kind, s.Meta.Name) && (owner == nil || !isTarget(owner.Kind, owner.Name))
	})
	if len(found.Subjects) == 0 {
		return fmt.Errorf("the namespace %s has no %s with a Ray cluster now or to come; leave out the name to check all that it has", namespace, text)
	}
	return nil
}
