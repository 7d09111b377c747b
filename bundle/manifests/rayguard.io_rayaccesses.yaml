apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  creationTimestamp: null
  name: rayaccesses.rayguard.io
spec:
  group: rayguard.io
  names:
    categories:
    - rayguard
    kind: RayAccess
    listKind: RayAccessList
    plural: rayaccesses
    singular: rayaccess
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="TLSActive")].status
      name: TLS
      type: string
    - jsonPath: .status.dashboardURL
      name: Dashboard
      type: string
    - jsonPath: .status.clientURL
      name: Client
      priority: 1
      type: string
    - jsonPath: .status.policy
      name: Policy
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RayAccess reports how to reach one RayCluster and how it is protected. The
          operator makes it, under the cluster's name; editing it changes nothing.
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
            description: RayAccessSpec names the cluster that is reported on.
            properties:
              rayClusterName:
                description: The RayCluster in this namespace. Always the RayAccess's
                  own name.
                maxLength: 253
                minLength: 1
                type: string
            required:
            - rayClusterName
            type: object
          status:
            description: RayAccessStatus holds a cluster's addresses and the state
              of its protection.
            properties:
              activeFor:
                description: The RayJob or RayService whose current cluster this is,
                  as rayjobs/NAME or rayservices/NAME.
                type: string
              apps:
                description: The published ports. Absent if there are none.
                items:
                  description: App is a port that the annotation rayguard.io/publish
                    names.
                  properties:
                    name:
                      description: The port's name.
                      type: string
                    url:
                      description: Its address. For the cluster of a RayJob or RayService,
                        it follows that owner's active cluster.
                      type: string
                  required:
                  - name
                  - url
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              caBundle:
                description: The certificates, in PEM form, that verify internalURL.
                type: string
              caExpiry:
                description: When the cluster's CA certificate expires. It is renewed
                  before that.
                format: date-time
                type: string
              clientURL:
                description: The address for ray.init with a client certificate.
                type: string
              conditions:
                description: |-
                  Ready, NetworkIsolated, RayTokenRequired, TLSActive, DashboardAvailable and ClientAvailable,
                  and KubeRayAdmitted while a RayJob or RayService uses the cluster.
                  Each message says what to do, if anything.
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
              createdServiceAccount:
                description: The autoscaler's ServiceAccount, if rayguard created
                  it. It is created again when deleted.
                type: string
              dashboardURL:
                description: |-
                  The address for browsers and for "ray job submit". When nothing is exposed,
                  it works inside the cluster only.
                type: string
              findings:
                description: What the policy blocks or objects to, each with its remedy.
                  Absent if there is nothing.
                items:
                  description: Finding is something that the policy blocks or objects
                    to. It does not affect Ready.
                  properties:
                    message:
                      description: What was found, and how to mend it.
                      type: string
                    reason:
                      description: A word for programs. The findings reference lists
                        them.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              internalURL:
                description: The proxy's address for pods, whatever the exposure.
                  It takes tokens and keys.
                type: string
              isolationTest:
                description: 'The result of the last isolation test: Blocked or Connected.
                  Absent if none was made.'
                type: string
              policy:
                description: The RayGuardPolicy in force.
                type: string
              stableURL:
                description: The dashboard of the owning RayJob or RayService, which
                  follows its active cluster. It needs the Shared proxy.
                type: string
              tlsTest:
                description: The result of the last TLS test. It is set only for a
                  head that runs its own command, or has failed.
                properties:
                  head:
                    description: The UID of the head pod that was tested.
                    type: string
                  result:
                    description: Refused if that head demands it, and Accepted if
                      it does not.
                    type: string
                required:
                - head
                - result
                type: object
              tokenTest:
                description: The result of the last call to the dashboard without
                  Ray's token. It is set only in token mode.
                properties:
                  head:
                    description: The UID of the head pod that was tested.
                    type: string
                  result:
                    description: Refused if that head demands it, and Accepted if
                      it does not.
                    type: string
                required:
                - head
                - result
                type: object
              weakerSettings:
                description: The values of its policy that protect less than the defaults.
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
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: spec.rayClusterName must be the RayAccess's own name
          rule: self.spec.rayClusterName == self.metadata.name
    served: true
    storage: true
    subresources:
      status: {}
status:
  acceptedNames:
    kind: ""
    plural: ""
  conditions: null
  storedVersions: null
