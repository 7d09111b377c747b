---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rayguardsessions.rayguard.io
spec:
  group: rayguard.io
  names:
    kind: RayGuardSession
    listKind: RayGuardSessionList
    plural: rayguardsessions
    singular: rayguardsession
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .spec.expires
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RayGuardSession is a browser's sign-in to a Shared proxy, which makes it in
          the operator's namespace. Deleting it signs that browser out of every host.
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
            description: RayGuardSessionSpec is one sign-in.
            properties:
              expires:
                description: When the session ends at the latest. A Shared proxy then
                  deletes it.
                format: date-time
                type: string
              sealed:
                description: The user's groups and the provider's token, encrypted
                  with the proxy's key.
                maxLength: 65536
                type: string
              user:
                description: Who signed in. This is for admins to read; the proxy
                  goes by the sealed part.
                maxLength: 1024
                type: string
            required:
            - expires
            - sealed
            - user
            type: object
          status:
            description: RayGuardSessionStatus is for admins to read.
            properties:
              confirmed:
                description: |-
                  When the identity provider last confirmed the user and the groups. It is
                  absent where the provider gave no refresh token.
                format: date-time
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
