package controllers

// The operator's ClusterRole. docs/reference/rbac.md explains each rule, and the scorecard
// test fails on any right that is not listed there.

// +kubebuilder:rbac:groups=rayguard.io,resources=rayguardpolicies,verbs=list;watch;create
// +kubebuilder:rbac:groups=rayguard.io,resources=rayaccesses;rayguardsessions;rayguardsites,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=rayguard.io,resources=rayaccesskeys;rayaccessrevocations,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=rayguard.io,resources=rayguardpolicies/status;rayaccesses/status;rayaccesskeys/status;rayaccessrevocations/status,verbs=update
// +kubebuilder:rbac:groups=rayguard.io,resources=rayruns,verbs=get;list;watch;create;update;delete;record
// +kubebuilder:rbac:groups=rayguard.io,resources=raykeyusages,verbs=get;create;update
// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs,verbs=get
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters;rayjobs,verbs=get;list;watch
// +kubebuilder:rbac:groups=ray.io,resources=rayservices,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=configmaps;secrets;serviceaccounts;services,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses;networkpolicies,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=backendtlspolicies;httproutes;tlsroutes,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingressclasses,verbs=list;watch
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=gatewayclasses;gateways,verbs=list;watch
// +kubebuilder:rbac:groups=route.openshift.io,resources=routes,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=route.openshift.io,resources=routes/custom-host,verbs=create;update
// +kubebuilder:rbac:groups=config.openshift.io,resources=apiservers;authentications;consoles;ingresses;proxies,resourceNames=cluster,verbs=list;watch
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings;rolebindings;roles,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=pods;pods/resize,verbs=patch-as-granted
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=patch-as-granted
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=rayguard-dedicated-proxy;rayguard-token-reviewer,verbs=bind
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,verbs=list;watch;create
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,resourceNames=rayguard-autoscalers;rayguard-creators;rayguard-head-services;rayguard-hosts;rayguard-keys;rayguard-network;rayguard-pod-names;rayguard-proxy-pods;rayguard-proxy-workloads;rayguard-ray-pods;rayguard-records;rayguard-rules,verbs=get;update;delete
// +kubebuilder:rbac:groups="",resources=limitranges,verbs=list;watch
// +kubebuilder:rbac:groups=policy.networking.k8s.io,resources=adminnetworkpolicies;clusternetworkpolicies,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=endpoints,resourceNames=kube-dns;kubernetes,verbs=list;watch
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
