package names

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Prefix starts the names of rayguard's own labels and annotations.
const Prefix = "rayguard.io/"

// Labels on the objects that rayguard owns.
const (
	LabelClusterName      = "ray.openshift.ai/cluster-name"
	LabelClusterNamespace = "ray.openshift.ai/cluster-namespace"
	LabelManagedBy        = "app.kubernetes.io/managed-by"
	ManagedBy             = "rayguard"
	// LabelProxy holds the proxy's name on its pods, its objects and the routes that lead to it.
	LabelProxy = "rayguard.io/proxy"
	// Operator, under LabelName, marks the operator's own pods.
	LabelName = "app.kubernetes.io/name"
	Operator  = "rayguard-operator"
	// ComponentAutoscaler, under LabelComponent, marks a ServiceAccount made for an autoscaling head.
	ComponentAutoscaler = "autoscaler"
)

// These mark the route of a published port, or of a RayJob's or RayService's dashboard.
// The label is "true", and the annotation holds a Target's Path.
const (
	LabelAddress        = "rayguard.io/address"
	AnnotationAddressOf = "rayguard.io/address-of"
)

// AnnotationCreatedBy names who created a Ray object.
const AnnotationCreatedBy = "rayguard.io/created-by"

// AnnotationPolicy names the policy of a Shared proxy's object, also after that policy has been deleted.
const AnnotationPolicy = "rayguard.io/policy"

// FinalizerPods holds a NetworkPolicy in a namespace that is being deleted, until the pods that it isolates have ended.
const FinalizerPods = "rayguard.io/pods"

// AnnotationOwnLabels lists the labels that a policy gave an object, so that they can be removed again.
const AnnotationOwnLabels = "rayguard.io/labels"

// AnnotationOwnAnnotations lists the annotations that we set, so that we can remove them again without touching those of other controllers.
const AnnotationOwnAnnotations = "rayguard.io/annotations"

// AnnotationResume marks a cluster that migrate --restart suspended, so that a run after an interruption resumes it.
const AnnotationResume = "rayguard.io/resume-after-migration"

// AnnotationDropped exists in memory only. It lists what could not be read of an object.
const AnnotationDropped = "rayguard.io/unreadable"

// AnnotationLoadBalancerClass tells a class that the policy names from one that a cloud has filled in.
const AnnotationLoadBalancerClass = "rayguard.io/load-balancer-class"

// AnnotationOversized exists in the cache only, on an object whose content was too large to keep there.
const AnnotationOversized = "rayguard.io/oversized"

// IsOversized reports whether a cached object is a placeholder.
func IsOversized(obj metav1.Object) bool {
	_, marked := obj.GetAnnotations()[AnnotationOversized]
	return marked
}

// AnnotationPastLimits exists in memory only, on an object of which only a part was read.
const AnnotationPastLimits = "rayguard.io/past-limits"

// IsPastLimits reports whether only a part of obj was read.
func IsPastLimits(obj metav1.Object) bool { return obj.GetAnnotations()[AnnotationPastLimits] != "" }

// What the pod webhook puts on Ray's pods.
const (
	// LabelTLS is "true" on pods that have a certificate from their cluster's CA.
	LabelTLS = "rayguard.io/tls"
	// LabelCommand is on a head that runs a command of its owner's, and holds a digest of that command.
	LabelCommand    = "rayguard.io/command"
	IssuerContainer = "rayguard-issue-cert"
	// EnvPodIPs gives that container the pod's addresses, separated by commas.
	EnvPodIPs = "POD_IPS"

	CAVolume     = "rayguard-ca"
	TLSVolume    = "rayguard-tls"
	CAMountPath  = "/etc/rayguard/ca"
	TLSMountPath = "/etc/rayguard/tls"
)

// The sidecar that a head gets under tls.dashboard.
const (
	DashboardTLSContainer = "rayguard-dashboard-tls"
	DashboardTLSPort      = 8264
	EnvPodIP              = "POD_IP"
)

// KubeRay's labels.
const (
	LabelRayCluster  = "ray.io/cluster"
	LabelRayNodeType = "ray.io/node-type"
	LabelRayNode     = "ray.io/is-ray-node"
	LabelRayGroup    = "ray.io/group"
	LabelRayServe    = "ray.io/serve"
	LabelComponent   = "app.kubernetes.io/component"
	LabelCreatedBy   = "app.kubernetes.io/created-by"
	KubeRayOperator  = "kuberay-operator"
	NodeHead         = "head"
	NodeWorker       = "worker"
)

// Labels returns the labels of an object that belongs to this cluster.
func (c Cluster) Labels() map[string]string {
	return map[string]string{LabelManagedBy: ManagedBy, LabelClusterName: c.Name, LabelClusterNamespace: c.Namespace}
}

// FromLabels returns the cluster that one of our objects belongs to.
func FromLabels(obj metav1.Object) (Cluster, bool) {
	labels := obj.GetLabels()
	cluster := Cluster{Namespace: labels[LabelClusterNamespace], Name: labels[LabelClusterName]}
	return cluster, labels[LabelManagedBy] == ManagedBy && cluster.Namespace != "" && cluster.Name != ""
}

// What the proxy writes into a job's metadata: who submitted it, and with which key.
const (
	JobSubmittedBy = Prefix + "submitted-by"
	JobKey         = Prefix + "key"
	JobRun         = Prefix + "run"
)
