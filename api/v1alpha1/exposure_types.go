package v1alpha1

// ExposureType is the API through which clusters are exposed.
// +kubebuilder:validation:Enum=Auto;Route;Ingress;Gateway;LoadBalancer;None
type ExposureType string

// The exposure types.
const (
	ExposureAuto    ExposureType = "Auto"
	ExposureRoute   ExposureType = "Route"
	ExposureIngress ExposureType = "Ingress"
	ExposureGateway ExposureType = "Gateway"
	// ExposureLoadBalancer needs no router: the Shared proxy itself serves the admin's certificate.
	ExposureLoadBalancer ExposureType = "LoadBalancer"
	ExposureNone         ExposureType = "None"
)

// Routing says how many routes lead to a Shared proxy.
// +kubebuilder:validation:Enum=PerHost;Wildcard
type Routing string

// The ways of routing.
const (
	RoutingPerHost  Routing = "PerHost"
	RoutingWildcard Routing = "Wildcard"
)

// Exposure configures the way in from outside the cluster.
// +kubebuilder:validation:XValidation:rule="!has(self.type) || !(self.type in ['Ingress', 'Gateway']) || (has(self.domain) && size(self.domain) > 0)",message="Ingress and Gateway need a domain: set it to one whose wildcard DNS record points at your controller"
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'Gateway' || has(self.gateway) && has(self.gateway.name)",message="type Gateway needs gateway.name and gateway.namespace"
// +kubebuilder:validation:XValidation:rule="!has(self.gateway) || !has(self.gateway.name) || self.type == 'Gateway'",message="gateway has no effect unless type is Gateway"
type Exposure struct {
	// Auto means Route on OpenShift unless routing is Wildcard, else Ingress if a domain is set, else None.
	// LoadBalancer needs the Shared proxy. With None the proxy is reachable inside the cluster only.
	// +optional
	// +kubebuilder:default=Auto
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:Auto","urn:alm:descriptor:com.tectonic.ui:select:Route","urn:alm:descriptor:com.tectonic.ui:select:Ingress","urn:alm:descriptor:com.tectonic.ui:select:Gateway","urn:alm:descriptor:com.tectonic.ui:select:LoadBalancer","urn:alm:descriptor:com.tectonic.ui:select:None"}
	Type ExposureType `json:"type,omitempty"`

	// The domain of all host names. For Routes, it defaults to OpenShift's ingress domain.
	// +optional
	// +kubebuilder:validation:MaxLength=189
	// +kubebuilder:validation:XValidation:rule="self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?([.][a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*)?$')",message="must be a lower-case DNS name such as ray.example.com, without scheme, wildcard or port"
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:text"
	Domain string `json:"domain,omitempty"`

	// PerHost writes one route for each host name. Wildcard writes one Ingress or
	// HTTPRoute for all of them, and needs the Shared proxy. Unset, it is PerHost.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:select:PerHost","urn:alm:descriptor:com.tectonic.ui:select:Wildcard","urn:alm:descriptor:com.tectonic.ui:advanced"}
	Routing Routing `json:"routing,omitempty"`

	// The port on which users reach dashboards from outside, for URLs.
	// +optional
	// +kubebuilder:default=443
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:number","urn:alm:descriptor:com.tectonic.ui:advanced"}
	DashboardPort int32 `json:"dashboardPort,omitempty"`

	// The port on which users reach TLS passthrough from outside, for URLs.
	// +optional
	// +kubebuilder:default=443
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors={"urn:alm:descriptor:com.tectonic.ui:number","urn:alm:descriptor:com.tectonic.ui:advanced"}
	ClientPort int32 `json:"clientPort,omitempty"`

	// Settings for Routes.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:advanced"
	Route RouteExposure `json:"route,omitzero"`

	// Settings for type Ingress.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:fieldDependency:exposure.type:Ingress"
	Ingress IngressExposure `json:"ingress,omitzero"`

	// Settings for type Gateway.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:fieldDependency:exposure.type:Gateway"
	Gateway GatewayExposure `json:"gateway,omitzero"`

	// Settings for type LoadBalancer. Under another type, a certificateSecretName here
	// runs the load balancer beside the routes, so that DNS can move without a gap.
	// +optional
	// +operator-sdk:csv:customresourcedefinitions:type=spec,xDescriptors="urn:alm:descriptor:com.tectonic.ui:fieldDependency:exposure.type:LoadBalancer"
	LoadBalancer LoadBalancerExposure `json:"loadBalancer,omitzero"`
}

// LoadBalancerExposure describes the Service of type LoadBalancer that leads to the Shared proxy.
type LoadBalancerExposure struct {
	// A TLS Secret in the operator's namespace, with a certificate for *.DOMAIN.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	CertificateSecretName string `json:"certificateSecretName,omitempty"`

	// Annotations for the Service. The load balancer must pass TCP through, and must not end TLS.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`

	// The Service's loadBalancerClass. Changing it replaces the Service.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`

	// The address ranges that may connect. Absent or empty, all may.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	SourceRanges []string `json:"sourceRanges,omitempty"`
}

// RouteExposure adapts every Route of the policy to OpenShift's routers.
// Its labels and annotations may have 4 KiB together.
type RouteExposure struct {
	// Labels, such as those by which a router shard selects Routes.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Labels map[string]string `json:"labels,omitempty"`

	// Annotations, such as haproxy.router.openshift.io/hsts_header. They are laid
	// over rayguard's timeouts, and an empty value removes one of those.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`
}

// IngressExposure adapts the Ingresses to a controller. In annotation values,
// {namespace} stands for the object's namespace and {proxy} for the name of the
// proxy's Service and Secret.
type IngressExposure struct {
	// The IngressClass. Default: nginx if there is such a class, and else the cluster's default class.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClassName string `json:"className,omitempty"`

	// Annotations for dashboard Ingresses, laid over those for nginx. An empty
	// value removes one of those.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Annotations map[string]string `json:"annotations,omitempty"`

	// Annotations for client Ingresses, laid over nginx's for TLS passthrough.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	ClientAnnotations map[string]string `json:"clientAnnotations,omitempty"`

	// Annotations for the proxy's Service, where some controllers look for how to
	// reach an HTTPS backend.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	ServiceAnnotations map[string]string `json:"serviceAnnotations,omitempty"`

	// The certificate that dashboard Ingresses present: a Secret in the Ingress's
	// namespace. {name} stands for the Ingress's name, so "{name}-tls" suits
	// cert-manager. Default: the controller's default certificate.
	// +optional
	// +kubebuilder:validation:MaxLength=180
	TLSSecretName string `json:"tlsSecretName,omitempty"`
}

// GatewayExposure names the Gateway that routes attach to. Its listeners must allow routes
// from the operator's namespace, or with Dedicated proxies from the selected namespaces.
// +kubebuilder:validation:XValidation:rule="has(self.name) == has(self.__namespace__)",message="set both name and namespace"
type GatewayExposure struct {
	// The Gateway's name.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name,omitempty"`

	// The Gateway's namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// The HTTPS listener for dashboards. Default: https.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	DashboardListener string `json:"dashboardListener,omitempty"`

	// The TLS listener, in Passthrough mode, for client ports. Default: passthrough.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ClientListener string `json:"clientListener,omitempty"`
}
