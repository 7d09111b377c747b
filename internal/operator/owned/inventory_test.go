package owned

import (
	"testing"

	"gotest.tools/v3/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rayguard/rayguard/internal/shared/names"
)

func TestWhatARestoreHasLeftOver(t *testing.T) {
	cluster, earlier := names.Cluster{Namespace: "team", Name: "demo"}, names.Cluster{Namespace: "earlier", Name: "demo"}
	meta := func(of names.Cluster, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Labels: of.Labels()}
	}
	for name, c := range map[string]struct {
		obj  client.Object
		want bool
	}{
		"its CA":                   {&corev1.Secret{ObjectMeta: meta(cluster, cluster.CASecret("uid"))}, false},
		"its predecessor's CA":     {&corev1.Secret{ObjectMeta: meta(cluster, cluster.CASecret("old"))}, true},
		"its own Service":          {&corev1.Service{ObjectMeta: meta(cluster, cluster.Client())}, false},
		"from another namespace":   {&corev1.Service{ObjectMeta: meta(earlier, earlier.Client())}, true},
		"a user's copy from there": {&corev1.Service{ObjectMeta: meta(earlier, "my-copy")}, false},
	} {
		assert.Check(t, IsLeftOver(c.obj, cluster, "uid") == c.want, name)
	}
}
