package render

import (
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rayguard/rayguard/internal/ray/rayspec"
	"github.com/rayguard/rayguard/internal/shared/names"
	"github.com/rayguard/rayguard/internal/wire/proxyconfig"
)

const (
	secretsMountPath = "/etc/rayguard/proxy" //nolint:gosec // A path.
	secretsVolume    = "secrets"

	// A stopping proxy accepts connections until routers have seen it leave.
	routersCatchUp = 5 * time.Second
	exitMargin     = 5 * time.Second

	// OIDCSecretKey is the key in the Secret that dashboard.oidc.secretName names.
	OIDCSecretKey = "clientSecret"
)

// deployment is for placement.complete to finish.
func (p Proxy) deployment() *appsv1.Deployment {
	dashboard := &p.settings.Spec.Dashboard
	pod := corev1.PodSpec{
		ServiceAccountName:            p.Name,
		DeprecatedServiceAccount:      p.Name,
		Containers:                    []corev1.Container{p.container()},
		Volumes:                       []corev1.Volume{p.filesVolume()},
		NodeSelector:                  dashboard.NodeSelector,
		PriorityClassName:             dashboard.PriorityClassName,
		Tolerations:                   dashboard.Tolerations,
		ImagePullSecrets:              dashboard.ImagePullSecrets,
		EnableServiceLinks:            new(false),
		SecurityContext:               &corev1.PodSecurityContext{},
		RestartPolicy:                 corev1.RestartPolicyAlways,
		DNSPolicy:                     corev1.DNSClusterFirst,
		SchedulerName:                 corev1.DefaultSchedulerName,
		TerminationGracePeriodSeconds: new(int64((routersCatchUp + p.settings.Drain + exitMargin).Seconds())),
	}
	meta := withAdminMetadata(p.meta(), dashboard.Labels, dashboard.Annotations)
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Selector: selector(p.podSelector()),
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      p.PodLabels(),
				Annotations: dashboard.Annotations,
			},
			Spec: pod,
		},
		Strategy: appsv1.DeploymentStrategy{
			Type:          appsv1.RollingUpdateDeploymentStrategyType,
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))},
		},
		RevisionHistoryLimit:    new(int32(1)),
		ProgressDeadlineSeconds: new(int32(300)),
	}}
}

func (p Proxy) resources() corev1.ResourceRequirements {
	return ptr.Deref(p.settings.Spec.Dashboard.Resources, p.defaultResources())
}

func (p Proxy) container() corev1.Container {
	args := append([]string{"proxy"}, p.config().Args()...)
	for i := range args {
		args[i] = literal(args[i])
	}
	return corev1.Container{
		Name:            "proxy",
		Image:           p.operator.Image,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Args:            args,
		Env:             p.env(),
		Resources:       p.resources(),
		Ports: []corev1.ContainerPort{
			{Name: httpsPortName, ContainerPort: proxyconfig.Port, Protocol: corev1.ProtocolTCP},
			{Name: "metrics", ContainerPort: proxyconfig.AdminPort, Protocol: corev1.ProtocolTCP},
			{Name: rayspec.ClientPortName, ContainerPort: proxyconfig.RelayPort, Protocol: corev1.ProtocolTCP},
		},
		VolumeMounts:             []corev1.VolumeMount{{Name: secretsVolume, MountPath: secretsMountPath, ReadOnly: true}},
		ReadinessProbe:           readinessProbe(),
		SecurityContext:          restricted(),
		TerminationMessagePath:   corev1.TerminationMessagePathDefault,
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}

func healthProbe(failures int32) *corev1.Probe {
	request := &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(proxyconfig.AdminPort), Scheme: corev1.URISchemeHTTPS}
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{HTTPGet: request},
		TimeoutSeconds:   5,
		PeriodSeconds:    5,
		SuccessThreshold: 1,
		FailureThreshold: failures,
	}
}

// readinessProbe starts late. A pod that is ready as soon as it has an address gets requests before the network plugin lets it reach Ray.
func readinessProbe() *corev1.Probe {
	probe := healthProbe(3)
	probe.InitialDelaySeconds = 3
	return probe
}

// restricted meets the Pod Security level of that name by itself, whatever the pod says.
func restricted() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		AllowPrivilegeEscalation: new(false),
		ReadOnlyRootFilesystem:   new(true),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

func quantities(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

// literal keeps the kubelet from expanding $(NAME) in an argument.
func literal(arg string) string { return strings.ReplaceAll(arg, "$", "$$") }

// PodLabels are those of the proxy's pods.
func (p Proxy) PodLabels() map[string]string {
	meta := withAdminMetadata(p.meta(), p.settings.Spec.Dashboard.Labels, nil)
	return merged(meta.Labels, map[string]string{names.LabelName: "rayguard-proxy"})
}
