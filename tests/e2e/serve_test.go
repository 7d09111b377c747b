//go:build e2e

package e2e

import (
	"os"

	rayv1 "github.com/ray-project/kuberay/ray-operator/apis/ray/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rayguard/rayguard/tests/fixture"
	"github.com/rayguard/rayguard/tests/testenv"
)

// rayService stores the file of testdata as the module app, and makes a RayService that deploys its app, also over gRPC.
func (s stage) rayService(name, file string, edits ...fixture.Edit) *rayv1.RayService {
	s.T.Helper()
	code, err := os.ReadFile(testdata(file))
	s.Must(err)
	named := metav1.ObjectMeta{Namespace: s.Namespace, Name: name}
	service := &rayv1.RayService{ObjectMeta: named, Spec: rayv1.RayServiceSpec{
		ServeConfigV2: `
grpc_options: {port: 9000, grpc_servicer_functions: [ray.serve.generated.serve_pb2_grpc.add_UserDefinedServiceServicer_to_server]}
applications: [{name: app, import_path: 'app:app'}]`,
		RayClusterSpec:                 servingSpec(name, edits...),
		RayClusterDeletionDelaySeconds: new(int32(10)),
	}}
	s.Create(&corev1.ConfigMap{ObjectMeta: named, Data: map[string]string{"app.py": string(code)}}, service)
	return service
}

// servingSpec is a lone head with the code in the ConfigMap.
func servingSpec(configMap string, edits ...fixture.Edit) rayv1.RayClusterSpec {
	withCode := fixture.Head(func(pod *corev1.PodSpec) {
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
		pod.Volumes = []corev1.Volume{{Name: "app", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "app", MountPath: "/app"}}
		pod.Containers[0].Ports = []corev1.ContainerPort{
			{Name: "gcs-server", ContainerPort: 6379}, {Name: "dashboard", ContainerPort: 8265}, {Name: "serve", ContainerPort: 8000},
		}
	})
	return fixture.Cluster("", "", append([]fixture.Edit{fixture.Groups(0), runnable, fixture.Env("PYTHONPATH", "/app"), withCode}, edits...)...).Spec
}

// activeCluster waits until the service and the cluster that serves it are ready.
func (s stage) activeCluster(service *rayv1.RayService) *rayv1.RayCluster {
	s.T.Helper()
	s.Eventually(func() error {
		service = testenv.Get[rayv1.RayService](s.Env, service.Name)
		return testenv.Expect("the service is ready", meta.IsStatusConditionTrue(service.Status.Conditions, string(rayv1.RayServiceReady)), true)
	})
	cluster := testenv.Get[rayv1.RayCluster](s.Env, service.Status.ActiveServiceStatus.RayClusterName)
	s.Is(cluster, ready, "True")
	return cluster
}
