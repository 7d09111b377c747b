---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rayguardsites.rayguard.io
spec:
  group: rayguard.io
  names:
    kind: RayGuardSite
    listKind: RayGuardSiteList
    plural: rayguardsites
    singular: rayguardsite
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.namespace
      name: Tenant
      type: string
    - jsonPath: .spec.target.resource
      name: Resource
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .spec.app
      name: App
      type: string
    - jsonPath: .status.url
      name: URL
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RayGuardSite is one host that a Shared proxy serves. The operator keeps these in its own
          namespace, where tenants can neither read nor write them. Their spec may change in any release.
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
            description: RayGuardSiteSpec is all that a Shared proxy knows of one
              host.
            properties:
              app:
                description: The published port that the host serves. Absent, it serves
                  the dashboard.
                type: string
              cluster:
                description: |-
                  How to reach that cluster. Only the site of a cluster's own dashboard has this,
                  once the cluster is isolated. Nothing is forwarded to a cluster before that.
                properties:
                  apps:
                    description: The only other ports that the proxy may forward to.
                      Absent, none.
                    items:
                      description: PublishedPort is a port that is served behind sign-in.
                      properties:
                        name:
                          description: The name under which it is published.
                          type: string
                        port:
                          description: Its number.
                          format: int32
                          type: integer
                      required:
                      - name
                      - port
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  ca:
                    description: The cluster's CA certificate, in PEM form.
                    type: string
                  certificate:
                    description: The proxy's certificate for this cluster, in PEM
                      form.
                    type: string
                  client:
                    description: The head's port for ray://. It is absent for a head
                      with certificates of its own.
                    properties:
                      port:
                        description: Its number.
                        format: int32
                        type: integer
                      tls:
                        description: Whether it demands a certificate from the cluster's
                          CA.
                        type: boolean
                    required:
                    - port
                    type: object
                  dashboard:
                    description: The head's port for the dashboard.
                    properties:
                      port:
                        description: Its number.
                        format: int32
                        type: integer
                      tls:
                        description: Whether it demands a certificate from the cluster's
                          CA.
                        type: boolean
                    required:
                    - port
                    type: object
                  elsewhere:
                    description: Whether that is because another controller runs the
                      cluster.
                    type: boolean
                  origins:
                    description: The web pages that may call those ports. Absent,
                      none.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  parent:
                    description: rayjobs/NAME or rayservices/NAME, once that object
                      has confirmed that the cluster is its own.
                    type: string
                  rayToken:
                    description: Ray's token, encrypted with the proxy's key.
                    type: string
                  relayHost:
                    description: The host name of the relay, if the cluster has one.
                    type: string
                  showsSecrets:
                    description: Whether viewers see runtime_env, which is the opposite
                      of the policy's dashboard.hideSecrets.
                    type: boolean
                  suspended:
                    description: Whether no pods are expected.
                    type: boolean
                  tokenFor:
                    description: The head pod for which that token was read.
                    type: string
                  trouble:
                    description: Why its head does not come up.
                    properties:
                      message:
                        description: The details.
                        type: string
                      reason:
                        description: The reason, which is absent if there is no trouble.
                        type: string
                    type: object
                  unrecorded:
                    description: Whether no RayRuns are made, because the policy's
                      history.keepFor is 0s.
                    type: boolean
                type: object
              destination:
                description: The cluster to which the host leads now.
                properties:
                  cluster:
                    description: The active cluster, if there is one.
                    type: string
                  createdBy:
                    description: Who created it.
                    type: string
                  hasSubmitter:
                    description: Whether a pod outside its cluster submits it.
                    type: boolean
                  lastWords:
                    description: The end of Ray's message for its failure.
                    type: string
                  logsURL:
                    description: The policy's dashboard.logsURL.
                    type: string
                  neverRan:
                    description: Whether it ended before it was submitted to Ray.
                    type: boolean
                  next:
                    description: The next cluster, during a RayService's incremental
                      upgrade.
                    type: string
                  nextPercent:
                    description: Its share of the requests to a published port.
                    format: int32
                    type: integer
                  origins:
                    description: The web pages that may call its published ports while
                      it has no cluster. Absent, none.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  outcome:
                    description: How the RayJob has ended.
                    type: string
                  owned:
                    description: Whether a right on the target counts for that cluster.
                    type: boolean
                  suspended:
                    description: Whether the RayJob or RayService is suspended.
                    type: boolean
                  trouble:
                    description: Why it has failed.
                    properties:
                      message:
                        description: The details.
                        type: string
                      reason:
                        description: The reason, which is absent if there is no trouble.
                        type: string
                    type: object
                type: object
              host:
                description: The host name.
                type: string
              target:
                description: The Ray object that the host belongs to.
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  resource:
                    description: rayclusters, rayjobs or rayservices.
                    type: string
                  uid:
                    description: Its UID, by which a session does not outlast it.
                    type: string
                required:
                - name
                - namespace
                - resource
                - uid
                type: object
            required:
            - host
            - target
            type: object
          status:
            description: RayGuardSiteStatus is for admins to read.
            properties:
              url:
                description: Where users reach the site.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
