---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rayaccessrevocations.rayguard.io
spec:
  group: rayguard.io
  names:
    kind: RayAccessRevocation
    listKind: RayAccessRevocationList
    plural: rayaccessrevocations
    singular: rayaccessrevocation
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RayAccessRevocation ends, in its namespace, the sessions and open streams of one user
          that are older than itself. It takes no right away. kubectl rayguard revoke makes it.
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
            description: RayAccessRevocationSpec names a user.
            properties:
              user:
                description: Whose sessions and streams end. This is for people to
                  read; the proxies go by the object's name.
                maxLength: 1024
                type: string
            required:
            - user
            type: object
          status:
            description: RayAccessRevocationStatus is for people to read.
            properties:
              keptUntil:
                description: When the operator deletes the revocation, because each
                  session that is older has expired.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
