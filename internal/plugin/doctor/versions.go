package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/shared/version"
)

// What rayguard supports. The newest KubeRay is the newest that it has been run with.
var (
	oldestKubernetes = utilversion.MajorMinor(1, 30)
	oldestKubeRay    = utilversion.MajorMinor(1, 4)
	newestKubeRay    = utilversion.MajorMinor(1, 8)
	oldestRay        = utilversion.MajorMinor(2, 39)
)

// minorOf returns nil for text that is no version, such as the tag latest.
func minorOf(text string) *utilversion.Version {
	parsed, err := utilversion.ParseGeneric(text)
	if err != nil || strings.HasPrefix(text, "v0.0.0-") { // Go gives that version to a build from a clone without tags.
		return nil
	}
	return utilversion.MajorMinor(parsed.Major(), parsed.Minor())
}

func atLeast(product, text string, oldest *utilversion.Version) Result {
	switch found := minorOf(text); {
	case found == nil:
		return noted("%s calls itself %q, which is no version. rayguard needs %s or later.", product, text, oldest)
	case found.LessThan(oldest):
		return failed(fmt.Sprintf("Upgrade %s to %s or later.", product, oldest), "%s %s is too old.", product, text)
	default:
		return passed("%s %s", product, text)
	}
}

func (d *Doctor) kubernetesVersion(context.Context) Result {
	config := rest.CopyConfig(d.Config)
	config.Timeout = checkTimeout
	api, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return unreadable("the API server's version", err)
	}
	server, err := api.ServerVersion()
	if err != nil {
		return unreadable("the API server's version", err)
	}
	return atLeast("Kubernetes", server.GitVersion, oldestKubernetes)
}

func (d *Doctor) kubeRayVersion(ctx context.Context) Result {
	const install = "Install KubeRay's operator."
	rayCluster := rayv1.GroupVersion.WithKind("RayCluster").GroupKind()
	if _, err := d.Client.RESTMapper().RESTMapping(rayCluster); meta.IsNoMatchError(err) {
		return failed(install, "The cluster does not serve the RayCluster API.")
	}
	var pods corev1.PodList
	if err := d.Client.List(ctx, &pods, client.MatchingLabels{names.LabelComponent: names.KubeRayOperator}); err != nil {
		return unreadable("the pods of all namespaces", err)
	}
	if len(pods.Items) == 0 {
		return noted("No pod has KubeRay's label. It may run outside the cluster, as with GKE's add-on.")
	}
	image, _, _ := strings.Cut(pods.Items[0].Spec.Containers[0].Image, "@")
	tag := image[strings.LastIndexByte(image, ':')+1:]
	if found := minorOf(tag); found != nil && found.GreaterThan(newestKubeRay) {
		return noted("KubeRay %s is newer than %s, the last that rayguard has been run with.", tag, newestKubeRay)
	}
	return atLeast("KubeRay", tag, oldestKubeRay)
}

func (d *Doctor) operatorVersion(context.Context) Result {
	switch {
	case d.policy == nil:
		return skipped("The operator reports its version in a policy. %s", d.noPolicy.Message)
	case d.policy.Status.OperatorVersion == "":
		return noted("The operator has not reported its version yet.")
	default:
		return passed("rayguard %s", d.policy.Status.OperatorVersion)
	}
}

func (d *Doctor) pluginVersion(context.Context) Result {
	if d.policy != nil {
		own := minorOf(version.String())
		operators := minorOf(d.policy.Status.OperatorVersion)
		if own != nil && operators != nil && !own.EqualTo(operators) {
			return noted("The plugin is %s. Install the one of the operator's release, %s, to have all its features.", version.String(), operators)
		}
	}
	return passed("kubectl-rayguard %s", version.String())
}

// rayVersion asks Ray itself where the caller may, since the spec's field is only a claim.
func (d *Doctor) rayVersion(ctx context.Context) Result {
	if running := d.askRayVersion(ctx); running != "" {
		return atLeast("Ray", running, oldestRay)
	}
	var cluster rayv1.RayCluster
	if err := d.Client.Get(ctx, client.ObjectKeyFromObject(d.Access), &cluster); err != nil {
		return unreadable("the RayCluster", err)
	}
	if cluster.Spec.RayVersion == "" {
		return skipped("Ray cannot be asked, and the RayCluster has no rayVersion.")
	}
	declared := atLeast("Ray", cluster.Spec.RayVersion, oldestRay)
	declared.Message += " (by the RayCluster's rayVersion)"
	return declared
}

// askRayVersion returns the version that the dashboard reports, or is empty if it cannot be asked.
func (d *Doctor) askRayVersion(ctx context.Context) string {
	if d.ray == nil {
		return ""
	}
	web := &http.Client{Transport: d.ray.Transport, CheckRedirect: doNotFollowRedirects}
	answer, _ := fetch(ctx, web, d.ray.URL.JoinPath("api", "version").String(), nil)
	var running struct {
		Version string `json:"ray_version"`
	}
	_ = json.Unmarshal([]byte(answer.body), &running)
	return running.Version
}
