---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rayaccesskeys.rayguard.io
spec:
  group: rayguard.io
  names:
    kind: RayAccessKey
    listKind: RayAccessKeyList
    plural: rayaccesskeys
    shortNames:
    - rak
    singular: rayaccesskey
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .spec.target.name
      name: Target
      type: string
    - jsonPath: .spec.access
      name: Access
      type: string
    - jsonPath: .spec.creator.username
      name: Creator
      type: string
    - jsonPath: .spec.service
      name: Service
      type: boolean
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RayAccessKey lets the holder of a secret use one Ray object, in the listed ways only.
          A personal key acts as its creator, and a service key as no one. Deleting either revokes it.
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
            description: RayAccessKeySpec says what a key opens, and for whom.
            properties:
              access:
                description: |-
                  Read is for the dashboard, Run for the dashboard, jobs and ray://, and App
                  for published ports. In a personal key, each works only while the creator has that right too.
                  The list must not be absent or empty, and cannot be changed.
                items:
                  description: KeyAccess is one way in which a key may be used.
                  enum:
                  - Read
                  - Run
                  - App
                  type: string
                maxItems: 3
                minItems: 1
                type: array
                x-kubernetes-list-type: set
                x-kubernetes-validations:
                - message: 'cannot be changed: make a new key'
                  rule: self == oldSelf
              creator:
                description: 'Who stored the key. The holder of a personal key acts
                  as this user. Leave it out: admission fills it in. It cannot be
                  changed.'
                properties:
                  extra:
                    additionalProperties:
                      description: ExtraValue masks the value so protobuf can generate
                      items:
                        type: string
                      type: array
                    description: extra is any additional information provided by the
                      authenticator.
                    type: object
                  groups:
                    description: groups is the names of groups this user is a part
                      of.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  uid:
                    description: |-
                      uid is a unique value that identifies this user across time. If this user is
                      deleted and another user by the same name is added, they will have
                      different UIDs.
                    type: string
                  username:
                    description: username is the name that uniquely identifies this
                      user among all active users.
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'cannot be changed: make a new key'
                  rule: self == oldSelf
              expires:
                description: When the key stops working. A personal key is then deleted,
                  and a service key 45 days later, with the counts of its use.
                format: date-time
                type: string
              limits:
                description: Limits on the key's requests.
                properties:
                  openRequests:
                    description: How many requests may be open at once. Absent, only
                      the proxy's memory limits them.
                    format: int32
                    minimum: 1
                    type: integer
                  requestsPerMinute:
                    description: How many requests may start in a minute. Absent,
                      there is no limit.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              revoked:
                description: A revoked key opens nothing. This cannot be unset.
                type: boolean
              rotation:
                description: Replaces the key's secret. Removing this field does not
                  bring the earlier secret back.
                properties:
                  overlapSeconds:
                    description: For how many seconds the secret that this one replaces
                      keeps working.
                    format: int32
                    minimum: 0
                    type: integer
                  secretHash:
                    description: The SHA-256 of the new secret, in the form of spec.secretHash.
                    pattern: ^sha256:[0-9a-f]{64}$
                    type: string
                required:
                - secretHash
                type: object
              secretHash:
                description: |-
                  The SHA-256 of the secret, as sha256: and 64 hexadecimal digits. The secret is
                  rayguard_, the key's name, an underscore, and 26 to 128 random letters and digits.
                  It cannot be changed.
                maxLength: 71
                type: string
                x-kubernetes-validations:
                - message: 'write sha256: and the 64 lower-case hexadecimal digits
                    of the secret''s hash'
                  rule: self.matches('^sha256:[0-9a-f]{64}$')
                - message: 'cannot be changed: make a new key'
                  rule: self == oldSelf
              service:
                description: |-
                  A service key belongs to its target and depends on no person. It takes only the
                  access App, and making one takes the right to update the target. It cannot be changed.
                type: boolean
              target:
                description: The one Ray object that the key opens. It cannot be changed.
                properties:
                  kind:
                    description: RayCluster, RayJob or RayService. A key for a RayJob
                      or RayService opens the clusters that it owns.
                    enum:
                    - RayCluster
                    - RayJob
                    - RayService
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - message: 'cannot be changed: make a new key'
                  rule: self == oldSelf
            required:
            - access
            - expires
            - secretHash
            - target
            type: object
            x-kubernetes-validations:
            - message: 'creator cannot be changed: make a new key'
              rule: has(self.creator) == has(oldSelf.creator)
          status:
            description: RayAccessKeyStatus says whether the proxies accept the key.
            properties:
              conditions:
                description: Ready says whether the proxies accept the key, and if
                  not, why.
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
              creatorVerified:
                description: Whether the API server compared spec.creator with the
                  user who stored the key. Without that, the key is refused.
                type: boolean
              groupsUntil:
                description: Until when a person's groups and extra values count.
                  After that, only rights that are bound to their name do.
                format: date-time
                type: string
              notAfter:
                description: The end of the longest life that the policy allows this
                  key. It is absent while the key is refused.
                format: date-time
                type: string
              rotation:
                description: The secrets that count in place of spec.secretHash.
                properties:
                  at:
                    description: When it was accepted. The key's longest life counts
                      from here.
                    format: date-time
                    type: string
                  previousHash:
                    description: The hash of the secret that it replaced.
                    type: string
                  previousUntil:
                    description: When that secret stops working.
                    format: date-time
                    type: string
                  secretHash:
                    description: The hash of the key's current secret.
                    type: string
                required:
                - at
                - previousHash
                - previousUntil
                - secretHash
                type: object
              service:
                description: Whether the key was a service key when it was verified.
                type: boolean
              stopsAt:
                description: Set if the key will stop working before it expires. The
                  condition Ready says why.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: 'spec.expires is past status.notAfter, which the policy''s keys.maxLifetime
            sets: choose an earlier time, or make a new key'
          rule: self.spec.expires <= oldSelf.spec.expires || !has(self.status) ||
            !has(self.status.notAfter) || self.spec.expires <= self.status.notAfter
    served: true
    storage: true
    subresources:
      status: {}
