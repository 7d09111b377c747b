package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/api/v1alpha1"
	"github.com/rayguard/rayguard/internal/kube/platform"
	"github.com/rayguard/rayguard/internal/plugin/manifest"
	"github.com/rayguard/rayguard/internal/plugin/preview"
	"github.com/rayguard/rayguard/internal/plugin/survey"
	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
)

// readFile reads standard input if path is "-".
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
	found := survey.New()
	for _, path := range paths {
		files, err := filesIn(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := p.addFile(found, file, cmp.Or(namespace, metav1.NamespaceDefault)); err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
		}
	}
	found.Index()
	return found, nil
}

func (p *plugin) addFile(found *survey.Survey, file, namespace string) error {
	text, err := p.readFile(file)
	if err != nil {
		return err
	}
	objects, err := manifest.Objects(text)
	if err != nil {
		return err
	}
	if len(objects) == 0 {
		p.note("Not understood, since it holds no Kubernetes object: %s.", file)
	}
	return found.Add(objects, namespace)
}

// policiesToTry returns nil without a file.
func (p *plugin) policiesToTry(file string) ([]v1alpha1.RayGuardPolicy, error) {
	if file == "" {
		return nil, nil
	}
	found, err := p.surveyFiles(file)
	if err != nil {
		return nil, err
	}
	if len(found.Policies) == 0 {
		return nil, fmt.Errorf("%s holds no RayGuardPolicy: give --policy a file like config/samples/policy.yaml", file)
	}
	return found.Policies, nil
}

func (p *plugin) surveyFor(ctx context.Context, o checkOptions, args []string) (*survey.Survey, platform.Facts, error) {
	if len(o.files) == 0 {
		return p.surveyCluster(ctx, args)
	}
	found, err := p.surveyFiles(o.files...)
	if err == nil && len(found.Subjects) == 0 {
		err = errors.New("the files hold no RayCluster, RayJob, RayService or RayCronJob: " +
			"give the Ray manifests too, since other objects are checked against them")
	}
	// Files do not say where they will be applied. Assume every API, so that the exposure Auto always resolves.
	all := platform.APIs{Routes: true, HTTPRoutes: true, TLSRoutes: true, BackendTLSPolicies: true}
	return found, platform.Facts{APIs: all, IngressDomain: routersDomain(found)}, err
}

func (p *plugin) liveSurvey() (survey.Live, error) {
	if err := p.connect(); err != nil {
		return survey.Live{}, err
	}
	config := rest.CopyConfig(p.config)
	config.WarningHandler = rest.NoWarnings{} // They would be about other products' kinds.
	config.Timeout = cmp.Or(config.Timeout, 2*time.Minute)
	api, err := discovery.NewDiscoveryClientForConfig(config)
	return survey.Live{API: api, Namespace: p.namespace}, err
}

func (p *plugin) surveyCluster(ctx context.Context, args []string) (*survey.Survey, platform.Facts, error) {
	live, err := p.liveSurvey()
	if err != nil {
		return nil, platform.Facts{}, err
	}
	found, err := live.ForCheck(ctx)
	if err == nil && len(args) > 0 {
		err = keepOnly(found, args[0], p.namespace)
	}
	if err != nil {
		return nil, platform.Facts{}, err
	}

	for _, name := range slices.Sorted(maps.Keys(found.Namespaces)) {
		if hidden := found.Namespaces[name].Hidden; len(hidden) > 0 {
			p.note("You cannot list these kinds in %s, so they were not checked: %s.", name, strings.Join(hidden, ", "))
		}
	}
	if found.OnlyNearby {
		p.note("You may not list pods in all namespaces, so callers and scrapers elsewhere were not checked.")
	}
	apis, err := platform.Discover(ctx, live.API.RESTClient())
	return found, platform.Facts{APIs: apis, IngressDomain: routersDomain(found)}, err
}

// routersDomain is OpenShift's, which few users may read. A policy that uses it reports it.
func routersDomain(found *survey.Survey) string {
	for _, stored := range ptr.Deref(found, survey.Survey{}).Policies {
		if stored.Status.Exposure == v1alpha1.ExposureRoute && stored.Spec.Exposure.Domain == "" && stored.Spec.ProxyFrom == "" {
			return stored.Status.Domain
		}
	}
	return preview.UnknownDomain
}

// keepOnly keeps the named object, and the clusters that it owns.
func keepOnly(found *survey.Survey, text, namespace string) error {
	target, err := parseTarget(text, namespace)
	if err != nil {
		return err
	}
	found.Subjects = slices.DeleteFunc(found.Subjects, func(s survey.Subject) bool {
		parent, _ := rayspec.ParentTarget(&s.Meta)
		return parent != target && names.ResourceOf(s.Kind)+"/"+s.Meta.Name != target.Object()
	})
	if len(found.Subjects) == 0 {
		return fmt.Errorf("the namespace %s has no %s with a Ray cluster now or to come; leave out the name to check all that it has",
			namespace, text)
	}
	return nil
}
