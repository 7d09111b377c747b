---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rayguardpolicies.rayguard.io
spec:
  group: rayguard.io
  names:
    categories:
    - rayguard
    kind: RayGuardPolicy
    listKind: RayGuardPolicyList
    plural: rayguardpolicies
    shortNames:
    - rgp
    singular: rayguardpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .status.exposure
      name: Exposure
      type: string
    - jsonPath: .status.domain
      name: Domain
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RayGuardPolicy makes the RayClusters of the namespaces that it selects
          isolated, encrypted and reachable through sign-in.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: |-
              RayGuardPolicySpec says which namespaces are protected, and how. Every field
              is optional. Where Ray already runs, preview a policy with kubectl rayguard check.
            properties:
              admission:
                default: {}
                description: What to do about Ray objects that weaken their own protection.
                properties:
                  enableIngress:
                    default: Refuse
                    description: A head with enableIngress. The NetworkPolicies block
                      KubeRay's Ingress in any case.
                    enum:
                    - Allow
                    - Warn
                    - Refuse
                    type: string
                  hostNetwork:
                    default: Warn
                    description: A group with hostNetwork or a second network interface,
                      to which NetworkPolicies do not apply.
                    enum:
                    - Allow
                    - Warn
                    - Refuse
                    type: string
                  noRayToken:
                    default: Auto
                    description: |-
                      A cluster that cannot have Ray's own token, or turns it off. Auto refuses it where the token would be
                      its only barrier, as for a RayJob, a RayService or hostNetwork, and otherwise warns.
                    enum:
                    - Allow
                    - Warn
                    - Refuse
                    - Auto
                    type: string
                  openPorts:
                    default: Allow
                    description: The annotations rayguard.io/open-ports and rayguard.io/trust-clusters.
                      Refuse also closes what they have opened.
                    enum:
                    - Allow
                    - Warn
                    - Refuse
                    type: string
                  ownTLS:
                    default: Allow
                    description: A cluster with certificates or TLS variables of its
                      own.
                    enum:
                    - Allow
                    - Warn
                    - Refuse
                    type: string
                  tlsOff:
                    default: Refuse
                    description: A cluster that sets RAY_USE_TLS to 0. Unless it is
                      refused, that cluster runs without TLS.
                    enum:
                    - Allow
                    - Warn
                    - Refuse
                    type: string
                type: object
              autoscaler:
                default: {}
                description: Help for clusters that run Ray's autoscaler.
                properties:
                  createServiceAccount:
                    default: true
                    description: |-
                      Whether to create the ServiceAccount that an autoscaling head names, if it
                      is missing. KubeRay starts no pod until it exists.
                      rayguard removes it with the last cluster that uses it.
                    type: boolean
                type: object
              client:
                default: {}
                description: The port behind ray.init("ray://...").
                properties:
                  expose:
                    default: false
                    description: |-
                      Whether callers with a client certificate may connect, to the head or through
                      the proxy's relay. Certificates are outside RBAC. The plugin and the sidecar work without this.
                    type: boolean
                type: object
              dashboard:
                default: {}
                description: The proxy, which serves the dashboard, the job API, ray://
                  and published ports.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the proxy's Deployment and pods.
                    type: object
                  apiOutageGrace:
                    description: |-
                      How much longer callers stay allowed while the API server does not answer,
                      even if their right is revoked. Unset, it is 0s.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration of at most 12h, such as 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(s|m|h))+$') && duration(self)
                        <= duration('12h')
                  drainSeconds:
                    description: |-
                      How long a stopping proxy lets open answers, WebSockets and ray://
                      sessions go on. Unset, it is 30.
                    format: int32
                    maximum: 86400
                    minimum: 0
                    type: integer
                  enabled:
                    default: true
                    description: Whether to run a proxy. Without one, the dashboard
                      is not exposed.
                    type: boolean
                  hideSecrets:
                    default: true
                    description: |-
                      Whether to hide the values of runtime_env, and Ray's own logs, from viewers.
                      What jobs print, error messages and entrypoints stay visible.
                    type: boolean
                  imagePullSecrets:
                    description: |-
                      Secrets for pulling rayguard's image, in the namespace of each proxy, Ray pod
                      and connected pod. Absent or empty, none.
                    items:
                      description: |-
                        LocalObjectReference contains enough information to let you locate the
                        referenced object inside the same namespace.
                      properties:
                        name:
                          default: ""
                          description: |-
                            Name of the referent.
                            This field is effectively required, but due to backwards compatibility is
                            allowed to be empty. Instances of this type with an empty value here are
                            almost certainly wrong.
                            More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the proxy's Deployment and pods.
                    type: object
                  logsURL:
                    description: |-
                      A link to your log store, which the page of an ended RayJob offers. The
                      proxy fills in {namespace}, {kind}, {name} and {cluster}.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must start with https:// or http://
                      rule: self == '' || self.startsWith('https://') || self.startsWith('http://')
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: Node labels that proxy pods require.
                    type: object
                  oidc:
                    description: Browser sign-in through OpenID Connect, for the Shared
                      proxy.
                    properties:
                      authorizationParameters:
                        additionalProperties:
                          type: string
                        description: |-
                          More parameters for the authorization request, such as access_type:
                          offline for Google.
                        maxProperties: 16
                        type: object
                        x-kubernetes-validations:
                        - message: rayguard sets client_id, redirect_uri, response_type,
                            response_mode, scope, state, nonce and the code_challenge
                            itself; remove that parameter
                          rule: '![''client_id'', ''redirect_uri'', ''response_type'',
                            ''response_mode'', ''scope'', ''state'', ''nonce'', ''code_challenge'',
                            ''code_challenge_method''].exists(name, name in self)'
                      caConfigMapName:
                        description: |-
                          A ConfigMap in the operator's namespace whose key ca.crt holds the CAs to
                          trust for the provider, beside the public ones.
                        maxLength: 253
                        type: string
                      clientID:
                        description: The client's ID. Register the policy's status.redirectURI
                          for it.
                        maxLength: 512
                        minLength: 1
                        type: string
                      extraClaims:
                        additionalProperties:
                          type: string
                        description: |-
                          The user's extra values in access reviews, each with the claim that
                          holds it, such as oid: oid for Azure RBAC.
                        maxProperties: 16
                        type: object
                      groupsClaim:
                        description: The claim that holds the user's groups. Unset,
                          it is groups.
                        type: string
                      groupsPrefix:
                        description: Put before each group's name.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must not start with system:, which Kubernetes reserves
                          rule: '!self.startsWith(''system:'')'
                      issuer:
                        description: The provider's issuer URL, exactly as it appears
                          in its tokens.
                        maxLength: 2048
                        type: string
                        x-kubernetes-validations:
                        - message: must be an https:// URL
                          rule: isURL(self) && url(self).getScheme() == 'https'
                      scopes:
                        description: |-
                          Scopes beside openid. Many providers need "groups". Absent, email and profile.
                          Empty, only openid is asked for.
                        items:
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      secretName:
                        description: |-
                          A Secret in the operator's namespace whose key clientSecret holds the
                          client's secret.
                        maxLength: 253
                        minLength: 1
                        type: string
                      usernameClaim:
                        description: |-
                          The claim that holds the user's name. An email address that the provider
                          marks as unverified is refused. Unset, it is email.
                        type: string
                      usernamePrefix:
                        description: Put before the user's name. Empty or "-" means
                          no prefix.
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: must not start with system:, which Kubernetes reserves
                          rule: '!self.startsWith(''system:'')'
                    required:
                    - clientID
                    - issuer
                    - secretName
                    type: object
                  priorityClassName:
                    description: The PriorityClass of proxy pods.
                    type: string
                  proxy:
                    default: Shared
                    description: |-
                      Shared runs in the operator's namespace, so users' tokens never enter a tenant's.
                      Dedicated runs one pod beside each RayCluster, which the CodeFlare SDK needs.
                    enum:
                    - Dedicated
                    - Shared
                    type: string
                  resources:
                    description: |-
                      Replaces the proxy container's requests and limits. Under a ResourceQuota,
                      set both for CPU and memory.
                    properties:
                      claims:
                        description: |-
                          Claims lists the names of resources, defined in spec.resourceClaims,
                          that are used by this container.

                          This field depends on the
                          DynamicResourceAllocation feature gate.

                          This field is immutable. It can only be set for containers.
                        items:
                          description: ResourceClaim references one entry in PodSpec.ResourceClaims.
                          properties:
                            name:
                              description: |-
                                Name must match the name of one entry in pod.spec.resourceClaims of
                                the Pod where this field is used. It makes that resource available
                                inside a container.
                              type: string
                            request:
                              description: |-
                                Request is the name chosen for a request in the referenced claim.
                                If empty, everything from the claim is made available, otherwise
                                only the result of this request.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Limits describes the maximum amount of compute resources allowed.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          Requests describes the minimum amount of compute resources required.
                          If Requests is omitted for a container, it defaults to Limits if that is explicitly specified,
                          otherwise to an implementation-defined value. Requests cannot exceed Limits.
                          More info: https://kubernetes.io/docs/concepts/configuration/manage-resources-containers/
                        type: object
                    type: object
                  routesPerNamespace:
                    description: |-
                      How many clusters of one namespace get routes to a Shared proxy. Its RayJobs,
                      RayServices and published ports get as many again. Unset, it is 500.
                    format: int32
                    minimum: 1
                    type: integer
                  tolerations:
                    description: Taints that proxy pods tolerate. Absent or empty,
                      none.
                    items:
                      description: |-
                        The pod this Toleration is attached to tolerates any taint that matches
                        the triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: |-
                            Effect indicates the taint effect to match. Empty means match all taint effects.
                            When specified, allowed values are NoSchedule, PreferNoSchedule and NoExecute.
                          type: string
                        key:
                          description: |-
                            Key is the taint key that the toleration applies to. Empty means match all taint keys.
                            If the key is empty, operator must be Exists; this combination means to match all values and all keys.
                          type: string
                        operator:
                          description: |-
                            Operator represents a key's relationship to the value.
                            Valid operators are Exists, Equal, Lt, and Gt. Defaults to Equal.
                            Exists is equivalent to wildcard for value, so that a pod can
                            tolerate all taints of a particular category.
                            Lt and Gt perform numeric comparisons (requires feature gate TaintTolerationComparisonOperators).
                          type: string
                        tolerationSeconds:
                          description: |-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint. By default,
                            it is not set, which means tolerate the taint forever (do not evict). Zero and
                            negative values will be treated as 0 (evict immediately) by the system.
                          format: int64
                          type: integer
                        value:
                          description: |-
                            Value is the taint value the toleration matches to.
                            If the operator is Exists, the value should be empty, otherwise just a regular string.
                          type: string
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
                x-kubernetes-validations:
                - message: 'oidc needs proxy: Shared, which keeps the client secret
                    out of tenants'' namespaces'
                  rule: '!has(self.oidc) || self.proxy == ''Shared'''
              exposure:
                default: {}
                description: How users reach the proxy from outside Kubernetes.
                properties:
                  clientPort:
                    default: 443
                    description: The port on which users reach TLS passthrough from
                      outside, for URLs.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  dashboardPort:
                    default: 443
                    description: The port on which users reach dashboards from outside,
                      for URLs.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  domain:
                    description: The domain of all host names. For Routes, it defaults
                      to OpenShift's ingress domain.
                    maxLength: 189
                    type: string
                    x-kubernetes-validations:
                    - message: must be a lower-case DNS name such as ray.example.com,
                        without scheme, wildcard or port
                      rule: self.matches('^([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?([.][a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*)?$')
                  gateway:
                    description: Settings for type Gateway.
                    properties:
                      clientListener:
                        description: 'The TLS listener, in Passthrough mode, for client
                          ports. Default: passthrough.'
                        maxLength: 253
                        type: string
                      dashboardListener:
                        description: 'The HTTPS listener for dashboards. Default:
                          https.'
                        maxLength: 253
                        type: string
                      name:
                        description: The Gateway's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: The Gateway's namespace.
                        maxLength: 63
                        minLength: 1
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set both name and namespace
                      rule: has(self.name) == has(self.__namespace__)
                  ingress:
                    description: Settings for type Ingress.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          Annotations for dashboard Ingresses, laid over those for nginx. An empty
                          value removes one of those.
                        maxProperties: 64
                        type: object
                      className:
                        description: 'The IngressClass. Default: nginx if there is
                          such a class, and else the cluster''s default class.'
                        maxLength: 253
                        type: string
                      clientAnnotations:
                        additionalProperties:
                          type: string
                        description: Annotations for client Ingresses, laid over nginx's
                          for TLS passthrough.
                        maxProperties: 64
                        type: object
                      serviceAnnotations:
                        additionalProperties:
                          type: string
                        description: |-
                          Annotations for the proxy's Service, where some controllers look for how to
                          reach an HTTPS backend.
                        maxProperties: 64
                        type: object
                      tlsSecretName:
                        description: |-
                          The certificate that dashboard Ingresses present: a Secret in the Ingress's
                          namespace. {name} stands for the Ingress's name, so "{name}-tls" suits
                          cert-manager. Default: the controller's default certificate.
                        maxLength: 180
                        type: string
                    type: object
                  loadBalancer:
                    description: |-
                      Settings for type LoadBalancer. Under another type, a certificateSecretName here
                      runs the load balancer beside the routes, so that DNS can move without a gap.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: Annotations for the Service. The load balancer
                          must pass TCP through, and must not end TLS.
                        maxProperties: 64
                        type: object
                      certificateSecretName:
                        description: A TLS Secret in the operator's namespace, with
                          a certificate for *.DOMAIN.
                        maxLength: 253
                        type: string
                      className:
                        description: The Service's loadBalancerClass. Changing it
                          replaces the Service.
                        maxLength: 253
                        type: string
                      sourceRanges:
                        description: The address ranges that may connect. Absent or
                          empty, all may.
                        items:
                          maxLength: 64
                          type: string
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  route:
                    description: Settings for Routes.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          Annotations, such as haproxy.router.openshift.io/hsts_header. They are laid
                          over rayguard's timeouts, and an empty value removes one of those.
                        maxProperties: 64
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: Labels, such as those by which a router shard
                          selects Routes.
                        maxProperties: 64
                        type: object
                    type: object
                  routing:
                    description: |-
                      PerHost writes one route for each host name. Wildcard writes one Ingress or
                      HTTPRoute for all of them, and needs the Shared proxy. Unset, it is PerHost.
                    enum:
                    - PerHost
                    - Wildcard
                    type: string
                  type:
                    default: Auto
                    description: |-
                      Auto means Route on OpenShift unless routing is Wildcard, else Ingress if a domain is set, else None.
                      LoadBalancer needs the Shared proxy. With None the proxy is reachable inside the cluster only.
                    enum:
                    - Auto
                    - Route
                    - Ingress
                    - Gateway
                    - LoadBalancer
                    - None
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'Ingress and Gateway need a domain: set it to one whose
                    wildcard DNS record points at your controller'
                  rule: '!has(self.type) || !(self.type in [''Ingress'', ''Gateway''])
                    || (has(self.domain) && size(self.domain) > 0)'
                - message: type Gateway needs gateway.name and gateway.namespace
                  rule: '!has(self.type) || self.type != ''Gateway'' || has(self.gateway)
                    && has(self.gateway.name)'
                - message: gateway has no effect unless type is Gateway
                  rule: '!has(self.gateway) || !has(self.gateway.name) || self.type
                    == ''Gateway'''
              history:
                description: The record of who ran what.
                properties:
                  archive:
                    description: An S3-compatible bucket, which gets every audit line,
                      every record and each job's log.
                    properties:
                      bucket:
                        description: The bucket, which must exist.
                        pattern: ^([a-z0-9][a-z0-9.-]{1,61}[a-z0-9])?$
                        type: string
                      endpoint:
                        description: The server's URL, such as https://s3.eu-west-1.amazonaws.com.
                        maxLength: 300
                        pattern: ^(https?://[a-zA-Z0-9.:\[\]-]+/?)?$
                        type: string
                      prefix:
                        description: A folder in the bucket.
                        maxLength: 200
                        pattern: ^[a-zA-Z0-9_./=-]*$
                        type: string
                      secretName:
                        description: |-
                          A Secret in the operator's namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
                          for a private CA ca.crt. Absent, the proxy uses its pod's own identity.
                        maxLength: 253
                        pattern: ^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set both endpoint and bucket
                      rule: (has(self.endpoint) && size(self.endpoint) > 0) == (has(self.bucket)
                        && size(self.bucket) > 0)
                  keepFor:
                    description: How long a record is kept after its run has started.
                      0s turns the record off. Unset, it is 720h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a number of hours, such as 720h, or 0s to turn
                        the record off
                      rule: self.matches('^([0-9]{1,6}[hms]){1,3}$')
                  maxPerNamespace:
                    description: How many records a namespace keeps. Past that, who
                      ran how many and when remains. Unset, it is 1000.
                    format: int32
                    maximum: 10000
                    minimum: 1
                    type: integer
                type: object
              keys:
                description: Limits on RayAccessKeys.
                properties:
                  maxLifetime:
                    description: |-
                      How long a key may last, counted from its creation. This also holds for
                      the keys that exist. 0s turns keys off. Unset, it is 2160h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: write a number of hours, such as 720h, or 0s to turn
                        keys off
                      rule: self.matches('^([0-9]{1,6}[hms]){1,3}$') && (duration(self)
                        == duration('0s') || duration(self) >= duration('1h'))
                type: object
              namespaceSelector:
                description: The namespaces to protect. Absent or empty, all of them.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: each expression needs the operator In or NotIn with values,
                    or Exists or DoesNotExist without
                  rule: '!has(self.matchExpressions) || self.matchExpressions.all(e,
                    has(e.values) && size(e.values) > 0 ? e.operator in [''In'', ''NotIn'']
                    : e.operator in [''Exists'', ''DoesNotExist''])'
              network:
                default: {}
                description: The NetworkPolicies that limit who can connect to Ray's
                  pods.
                properties:
                  egress:
                    description: |-
                      What Ray's pods may reach, as a NetworkPolicy's egress rules. Absent, anything.
                      Empty, only what rayguard always adds: their own and trusted clusters, DNS,
                      and the API server where Ray needs it.
                    items:
                      description: |-
                        NetworkPolicyEgressRule describes a particular set of traffic that is allowed out of pods
                        matched by a NetworkPolicySpec's podSelector. The traffic must match both ports and to.
                        This type is beta-level in 1.8
                      properties:
                        ports:
                          description: |-
                            ports is a list of destination ports for outgoing traffic.
                            Each item in this list is combined using a logical OR. If this field is
                            empty or missing, this rule matches all ports (traffic not restricted by port).
                            If this field is present and contains at least one item, then this rule allows
                            traffic only if the traffic matches at least one port in the list.
                          items:
                            description: NetworkPolicyPort describes a port to allow
                              traffic on
                            properties:
                              endPort:
                                description: |-
                                  endPort indicates that the range of ports from port to endPort if set, inclusive,
                                  should be allowed by the policy. This field cannot be defined if the port field
                                  is not defined or if the port field is defined as a named (string) port.
                                  The endPort must be equal or greater than port.
                                format: int32
                                type: integer
                              port:
                                anyOf:
                                - type: integer
                                - type: string
                                description: |-
                                  port represents the port on the given protocol. This can either be a numerical or named
                                  port on a pod. If this field is not provided, this matches all port names and
                                  numbers.
                                  If present, only traffic on the specified protocol AND port will be matched.
                                x-kubernetes-int-or-string: true
                              protocol:
                                description: |-
                                  protocol represents the protocol (TCP, UDP, or SCTP) which traffic must match.
                                  If not specified, this field defaults to TCP.
                                type: string
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        to:
                          description: |-
                            to is a list of destinations for outgoing traffic of pods selected for this rule.
                            Items in this list are combined using a logical OR operation. If this field is
                            empty or missing, this rule matches all destinations (traffic not restricted by
                            destination). If this field is present and contains at least one item, this rule
                            allows traffic only if the traffic matches at least one item in the to list.
                          items:
                            description: |-
                              NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                              fields are allowed
                            properties:
                              ipBlock:
                                description: |-
                                  ipBlock defines policy on a particular IPBlock. If this field is set then
                                  neither of the other fields can be.
                                properties:
                                  cidr:
                                    description: |-
                                      cidr is a string representing the IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    type: string
                                  except:
                                    description: |-
                                      except is a slice of CIDRs that should not be included within an IPBlock
                                      Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                      Except values will be rejected if they are outside the cidr range
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - cidr
                                type: object
                              namespaceSelector:
                                description: |-
                                  namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                  standard label selector semantics; if present but empty, it selects all namespaces.

                                  If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the namespaces selected by namespaceSelector.
                                  Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            operator represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: |-
                                            values is an array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. This array is replaced during a strategic
                                            merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                              podSelector:
                                description: |-
                                  podSelector is a label selector which selects pods. This field follows standard label
                                  selector semantics; if present but empty, it selects all pods.

                                  If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                  the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                  Otherwise it selects the pods matching podSelector in the policy's own namespace.
                                properties:
                                  matchExpressions:
                                    description: matchExpressions is a list of label
                                      selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: |-
                                        A label selector requirement is a selector that contains values, a key, and an operator that
                                        relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the
                                            selector applies to.
                                          type: string
                                        operator:
                                          description: |-
                                            operator represents a key's relationship to a set of values.
                                            Valid operators are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: |-
                                            values is an array of string values. If the operator is In or NotIn,
                                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                            the values array must be empty. This array is replaced during a strategic
                                            merge patch.
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                    x-kubernetes-list-type: atomic
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: |-
                                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                                    type: object
                                type: object
                                x-kubernetes-map-type: atomic
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  enabled:
                    default: true
                    description: |-
                      Whether to keep NetworkPolicies. Without them, any pod can run code on Ray
                      through the dashboard and agent ports, which TLS does not cover.
                    type: boolean
                  peers:
                    description: Replaces the default sources of traffic, port by
                      port.
                    properties:
                      client:
                        description: |-
                          Who may connect with a certificate, to the head or the proxy's relay.
                          It applies only under client.expose. Absent, anyone. Empty, no one.
                        items:
                          description: |-
                            NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                            fields are allowed
                          properties:
                            ipBlock:
                              description: |-
                                ipBlock defines policy on a particular IPBlock. If this field is set then
                                neither of the other fields can be.
                              properties:
                                cidr:
                                  description: |-
                                    cidr is a string representing the IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                  type: string
                                except:
                                  description: |-
                                    except is a slice of CIDRs that should not be included within an IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    Except values will be rejected if they are outside the cidr range
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              description: |-
                                namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                standard label selector semantics; if present but empty, it selects all namespaces.

                                If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the namespaces selected by namespaceSelector.
                                Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              description: |-
                                podSelector is a label selector which selects pods. This field follows standard label
                                selector semantics; if present but empty, it selects all pods.

                                If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                Otherwise it selects the pods matching podSelector in the policy's own namespace.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      dashboard:
                        description: |-
                          Who else reaches the dashboard, and so runs code, without sign-in, such as
                          KubeRay's history server. Absent or empty, no one.
                        items:
                          description: |-
                            NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                            fields are allowed
                          properties:
                            ipBlock:
                              description: |-
                                ipBlock defines policy on a particular IPBlock. If this field is set then
                                neither of the other fields can be.
                              properties:
                                cidr:
                                  description: |-
                                    cidr is a string representing the IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                  type: string
                                except:
                                  description: |-
                                    except is a slice of CIDRs that should not be included within an IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    Except values will be rejected if they are outside the cidr range
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              description: |-
                                namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                standard label selector semantics; if present but empty, it selects all namespaces.

                                If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the namespaces selected by namespaceSelector.
                                Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              description: |-
                                podSelector is a label selector which selects pods. This field follows standard label
                                selector semantics; if present but empty, it selects all pods.

                                If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                Otherwise it selects the pods matching podSelector in the policy's own namespace.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      kuberay:
                        description: |-
                          Where KubeRay's calls come from. These reach every dashboard and Serve port
                          without sign-in. Absent, rayguard finds KubeRay by its label and its right to update
                          RayCluster status, and admits it only where a RayJob or RayService needs it. Empty, no one.
                        items:
                          description: |-
                            NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                            fields are allowed
                          properties:
                            ipBlock:
                              description: |-
                                ipBlock defines policy on a particular IPBlock. If this field is set then
                                neither of the other fields can be.
                              properties:
                                cidr:
                                  description: |-
                                    cidr is a string representing the IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                  type: string
                                except:
                                  description: |-
                                    except is a slice of CIDRs that should not be included within an IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    Except values will be rejected if they are outside the cidr range
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              description: |-
                                namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                standard label selector semantics; if present but empty, it selects all namespaces.

                                If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the namespaces selected by namespaceSelector.
                                Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              description: |-
                                podSelector is a label selector which selects pods. This field follows standard label
                                selector semantics; if present but empty, it selects all pods.

                                If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                Otherwise it selects the pods matching podSelector in the policy's own namespace.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      metrics:
                        description: |-
                          Who may reach the metrics ports. Absent, the namespaces monitoring,
                          prometheus-system, kube-prometheus-stack, gmp-system, gke-gmp-system,
                          openshift-monitoring and openshift-user-workload-monitoring. Empty, no one.
                        items:
                          description: |-
                            NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                            fields are allowed
                          properties:
                            ipBlock:
                              description: |-
                                ipBlock defines policy on a particular IPBlock. If this field is set then
                                neither of the other fields can be.
                              properties:
                                cidr:
                                  description: |-
                                    cidr is a string representing the IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                  type: string
                                except:
                                  description: |-
                                    except is a slice of CIDRs that should not be included within an IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    Except values will be rejected if they are outside the cidr range
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              description: |-
                                namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                standard label selector semantics; if present but empty, it selects all namespaces.

                                If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the namespaces selected by namespaceSelector.
                                Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              description: |-
                                podSelector is a label selector which selects pods. This field follows standard label
                                selector semantics; if present but empty, it selects all pods.

                                If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                Otherwise it selects the pods matching podSelector in the policy's own namespace.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      proxy:
                        description: Who may reach the proxy, including routers and
                          connected pods. Absent, anyone. Empty, no one.
                        items:
                          description: |-
                            NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                            fields are allowed
                          properties:
                            ipBlock:
                              description: |-
                                ipBlock defines policy on a particular IPBlock. If this field is set then
                                neither of the other fields can be.
                              properties:
                                cidr:
                                  description: |-
                                    cidr is a string representing the IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                  type: string
                                except:
                                  description: |-
                                    except is a slice of CIDRs that should not be included within an IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    Except values will be rejected if they are outside the cidr range
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              description: |-
                                namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                standard label selector semantics; if present but empty, it selects all namespaces.

                                If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the namespaces selected by namespaceSelector.
                                Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              description: |-
                                podSelector is a label selector which selects pods. This field follows standard label
                                selector semantics; if present but empty, it selects all pods.

                                If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                Otherwise it selects the pods matching podSelector in the policy's own namespace.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                      serve:
                        description: |-
                          Who may reach Ray Serve without sign-in, unless it is published.
                          Absent, the cluster's own namespace. Empty, no one.
                        items:
                          description: |-
                            NetworkPolicyPeer describes a peer to allow traffic to/from. Only certain combinations of
                            fields are allowed
                          properties:
                            ipBlock:
                              description: |-
                                ipBlock defines policy on a particular IPBlock. If this field is set then
                                neither of the other fields can be.
                              properties:
                                cidr:
                                  description: |-
                                    cidr is a string representing the IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                  type: string
                                except:
                                  description: |-
                                    except is a slice of CIDRs that should not be included within an IPBlock
                                    Valid examples are "192.168.1.0/24" or "2001:db8::/64"
                                    Except values will be rejected if they are outside the cidr range
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - cidr
                              type: object
                            namespaceSelector:
                              description: |-
                                namespaceSelector selects namespaces using cluster-scoped labels. This field follows
                                standard label selector semantics; if present but empty, it selects all namespaces.

                                If podSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the namespaces selected by namespaceSelector.
                                Otherwise it selects all pods in the namespaces selected by namespaceSelector.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                            podSelector:
                              description: |-
                                podSelector is a label selector which selects pods. This field follows standard label
                                selector semantics; if present but empty, it selects all pods.

                                If namespaceSelector is also set, then the NetworkPolicyPeer as a whole selects
                                the pods matching podSelector in the Namespaces selected by NamespaceSelector.
                                Otherwise it selects the pods matching podSelector in the policy's own namespace.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  trustNamespace:
                    default: false
                    description: |-
                      Lets every pod of a cluster's namespace reach its dashboard and client
                      ports directly, without signing in.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: 'trustNamespace and peers have no effect while enabled
                    is false: remove them, or enable the network policies'
                  rule: '!has(self.enabled) || self.enabled || (!self.trustNamespace
                    && !has(self.peers))'
              priority:
                default: 0
                description: |-
                  Among the policies that select a namespace, the highest priority wins, then
                  the name that sorts first. Policies are never merged.
                format: int32
                type: integer
              proxyFrom:
                description: |-
                  Another policy, whose Shared proxy, exposure and sign-in this one uses. Absent, it has its own.
                  This one may then not set exposure, network.peers.proxy, history.archive, or in dashboard the sign-in, drainSeconds,
                  apiOutageGrace and the settings of the proxy's pods. All else is its own, with the usual defaults.
                maxLength: 253
                type: string
              rayToken:
                default: {}
                description: Ray's own token, which is the second barrier behind the
                  NetworkPolicies.
                properties:
                  enabled:
                    default: true
                    description: |-
                      Gives each new RayCluster authOptions with the mode token. No token is added under
                      network.trustNamespace or network.peers.dashboard, because those callers have none.
                    type: boolean
                type: object
              tls:
                default: {}
                description: Mutual TLS between Ray's processes, from one CA per RayCluster.
                properties:
                  dashboard:
                    default: true
                    description: |-
                      Whether the proxy reaches the dashboard over mutual TLS, through one more
                      container on the head. A running head changes when it restarts. It applies only while TLS is enabled.
                    type: boolean
                  enabled:
                    default: true
                    description: Whether Ray's pods get certificates. A running cluster
                      changes when it restarts.
                    type: boolean
                  validity:
                    default: 87600h
                    description: |-
                      How long a cluster's CA is valid, such as 8760h. It is renewed with the same
                      private key when a third is left. A pod stops working when the CA certificate
                      that it started with expires.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a number of hours from 24h to 876000h
                      rule: self.matches('^([0-9]{1,6}[hms])+$') && duration(self)
                        >= duration('24h') && duration(self) <= duration('876000h')
                type: object
            type: object
            x-kubernetes-validations:
            - message: 'dashboard.oidc needs an address that browsers can reach: choose
                an exposure.type other than None'
              rule: '!has(self.dashboard) || !has(self.dashboard.oidc) || !has(self.exposure)
                || self.exposure.type != ''None'''
          status:
            description: RayGuardPolicyStatus says whether the policy can work on
              this cluster.
            properties:
              conditions:
                description: Ready and BrowserSignIn, and where they apply, WildcardRouted
                  and LoadBalancerReady.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              domain:
                description: The domain under which host names are made.
                type: string
              exposure:
                description: The exposure type in force, with Auto resolved.
                enum:
                - Auto
                - Route
                - Ingress
                - Gateway
                - LoadBalancer
                - None
                type: string
              homeURL:
                description: The page on which users find their clusters. It needs
                  the Shared proxy and exposure.
                type: string
              lastValidSelector:
                description: The last valid namespaceSelector, which stands in for
                  an invalid one.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              operatorVersion:
                description: The version of the operator that wrote this status.
                type: string
              redirectURI:
                description: The one redirect URI to register with the OpenID Connect
                  provider.
                type: string
              sharedProxyHost:
                description: |-
                  The host name of the Shared proxy's Service. The plugin checks a RayAccess against it.
                  It can do so only for users who may list policies.
                type: string
              weakerSettings:
                description: The values in the spec that protect less than the defaults.
                  Absent if there are none.
                items:
                  description: WeakerSetting is a value in a policy that protects
                    less than the default does.
                  properties:
                    field:
                      description: The field's path below spec, such as client.expose.
                      type: string
                    message:
                      description: The value, and what it allows.
                      type: string
                  required:
                  - field
                  - message
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
