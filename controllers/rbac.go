package controllers

// Kubernetes cannot limit a right by label. Anyone who controls the operator can therefore read every Secret and start a pod in any namespace. Protect
// its namespace as you protect `kube-system`.
//
// The operator writes Secrets for CAs and proxies. It copies Ray's token between clusters that trust each other. It also adds an owner to OLM's
// certificate for the webhooks, and deletes outdated certificates from service-ca. It reads Ray's token, the OIDC client's secret, a load balancer's
// certificate, and any Secret that has a name which rayguard or KubeRay needs.

// This is the operator's ClusterRole. make docs puts the text above, and the reason before each rule, into the RBAC reference.

// `create` is a dry run that tests the webhooks.
// +kubebuilder:rbac:groups=rayguard.io,resources=rayguardpolicies,verbs=list;watch;create

// Reports and what Shared proxies serve. The right to sessions is only to grant to proxies.
// +kubebuilder:rbac:groups=rayguard.io,resources=rayaccesses;rayguardsessions;rayguardsites,verbs=get;list;watch;create;update;delete

// To verify and expire them
// +kubebuilder:rbac:groups=rayguard.io,resources=rayaccesskeys;rayaccessrevocations,verbs=get;list;watch;delete

// Conditions
// +kubebuilder:rbac:groups=rayguard.io,resources=rayguardpolicies/status;rayaccesses/status;rayaccesskeys/status;rayaccessrevocations/status,verbs=update

// The history. Its guard asks for `record`.
// +kubebuilder:rbac:groups=rayguard.io,resources=rayruns,verbs=get;list;watch;create;update;delete;record

// Only to grant to proxies
// +kubebuilder:rbac:groups=rayguard.io,resources=raykeyusages,verbs=get;create;update

// Who created a job
// +kubebuilder:rbac:groups=ray.io,resources=raycronjobs,verbs=get

// What it protects, which clusters jobs use, and what they run
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters;rayjobs,verbs=get;list;watch

// To see which clusters they use
// +kubebuilder:rbac:groups=ray.io,resources=rayservices,verbs=list;watch

// Ray's and KubeRay's pods
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// Their labels
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch

// CAs, certificates, Ray's token, the OIDC secret, proxies, CA bundles and the autoscaler's account
// +kubebuilder:rbac:groups="",resources=configmaps;secrets;serviceaccounts;services,verbs=get;list;watch;create;update;delete

// Proxies
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update;delete

// Shared proxies
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;update;delete

// Isolation and exposure
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingresses;networkpolicies,verbs=get;list;watch;create;update;delete

// Exposure
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=backendtlspolicies;httproutes;tlsroutes,verbs=get;list;watch;create;update;delete

// To find the class
// +kubebuilder:rbac:groups=networking.k8s.io,resources=ingressclasses,verbs=list;watch

// Their supported features
// +kubebuilder:rbac:groups=gateway.networking.k8s.io,resources=gatewayclasses;gateways,verbs=list;watch

// Exposure
// +kubebuilder:rbac:groups=route.openshift.io,resources=routes,verbs=get;list;watch;create;update;delete

// Default hosts can collide.
// +kubebuilder:rbac:groups=route.openshift.io,resources=routes/custom-host,verbs=create;update

// OpenShift's settings, named `cluster`
// +kubebuilder:rbac:groups=config.openshift.io,resources=apiservers;authentications;consoles;ingresses;proxies,resourceNames=cluster,verbs=list;watch

// To bind proxies, to see who may be KubeRay, to end grants, and to record the rights that an owner gave to an autoscaler's account
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterrolebindings;rolebindings;roles,verbs=get;list;watch;create;update;delete

// To see what jobs may do, to grant to proxies, and to notice its own uninstall
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,verbs=list;watch

// Only to put into an autoscaler's Role. This verb allows no request.
// +kubebuilder:rbac:groups="",resources=pods;pods/resize,verbs=patch-as-granted

// The same
// +kubebuilder:rbac:groups=ray.io,resources=rayclusters,verbs=patch-as-granted

// Only a Dedicated proxy's two roles, which spares the API server a slow check
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=rayguard-dedicated-proxy;rayguard-token-reviewer,verbs=bind

// The guards
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,verbs=list;watch;create

// Only its own guards, by name
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=validatingadmissionpolicies;validatingadmissionpolicybindings,resourceNames=rayguard-autoscalers;rayguard-creators;rayguard-head-services;rayguard-hosts;rayguard-keys;rayguard-network;rayguard-pod-names;rayguard-proxy-pods;rayguard-proxy-workloads;rayguard-ray-pods;rayguard-records;rayguard-rules,verbs=get;update;delete

// To fit the containers that it adds
// +kubebuilder:rbac:groups="",resources=limitranges,verbs=list;watch

// They can overrule its NetworkPolicies.
// +kubebuilder:rbac:groups=policy.networking.k8s.io,resources=adminnetworkpolicies;clusternetworkpolicies,verbs=list;watch

// Only `kubernetes` and `kube-dns`, for egress rules
// +kubebuilder:rbac:groups="",resources=endpoints,resourceNames=kube-dns;kubernetes,verbs=list;watch

// Scrapes and proxies
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create

// The same, and to verify KubeRay
// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// To notice new APIs
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch

// Events
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
