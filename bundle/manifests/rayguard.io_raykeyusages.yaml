apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  creationTimestamp: null
  name: raykeyusages.rayguard.io
spec:
  group: rayguard.io
  names:
    kind: RayKeyUsage
    listKind: RayKeyUsageList
    plural: raykeyusages
    singular: raykeyusage
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.lastUsed
      name: Last used
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RayKeyUsage counts the requests of one key, and is deleted with
          it. Only the Shared proxy can write it.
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
            description: RayKeyUsageSpec names a key.
            properties:
              keyUID:
                description: The UID of the RayAccessKey of the same name.
                type: string
            required:
            - keyUID
            type: object
          status:
            description: RayKeyUsageStatus is added up over all replicas of the Shared
              proxy.
            properties:
              days:
                description: The last 100 days with requests, the oldest first.
                items:
                  description: DayOfUse counts the requests that ended on one day.
                  properties:
                    bytesReceived:
                      description: The bytes in their bodies.
                      format: int64
                      type: integer
                    bytesSent:
                      description: The bytes in their answers.
                      format: int64
                      type: integer
                    day:
                      description: The day in UTC, such as 2030-01-31.
                      type: string
                    errors:
                      description: Those that were refused, or that failed.
                      format: int64
                      type: integer
                    requests:
                      description: All requests.
                      format: int64
                      type: integer
                  required:
                  - bytesReceived
                  - bytesSent
                  - day
                  - errors
                  - requests
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastUsed:
                description: When a request with the key last ended.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
status:
  acceptedNames:
    kind: ""
    plural: ""
  conditions: null
  storedVersions: null
