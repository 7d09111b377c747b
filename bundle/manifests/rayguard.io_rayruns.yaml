apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  creationTimestamp: null
  name: rayruns.rayguard.io
spec:
  group: rayguard.io
  names:
    kind: RayRun
    listKind: RayRunList
    plural: rayruns
    singular: rayrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.user
      name: User
      type: string
    - jsonPath: .spec.cluster
      name: Cluster
      type: string
    - jsonPath: .status.outcome
      name: Outcome
      type: string
    - jsonPath: .spec.started
      name: Started
      type: date
    - jsonPath: .spec.key
      name: Key
      priority: 1
      type: string
    - jsonPath: .spec.entrypoint
      name: Entrypoint
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          RayRun is the record of one job, RayJob, ray:// session or deployment to Ray Serve. It outlives
          its cluster. Only the operator and the Shared proxy can write or delete it.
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
            description: RayRunSpec is what rayguard saw itself, before the code ran.
            properties:
              cluster:
                description: The RayCluster.
                type: string
              clusterUID:
                description: Its UID.
                type: string
              entrypoint:
                description: The command, or the import paths of Serve's applications,
                  up to 2 KiB.
                type: string
              key:
                description: The RayAccessKey that was used.
                type: string
              parent:
                description: The RayJob or RayService that owns the cluster, as rayjobs/NAME
                  or rayservices/NAME.
                type: string
              rayJob:
                description: The name of the RayJob.
                type: string
              started:
                description: When it was submitted.
                format: date-time
                type: string
              submissionID:
                description: The job's ID in Ray.
                type: string
              type:
                description: Job for the job API, RayJob, Session for ray://, Serve
                  for a deployment, or Summary.
                enum:
                - Job
                - RayJob
                - Session
                - Serve
                - Summary
                type: string
              user:
                description: Who ran it. For a RayJob, that is its creator. For the
                  relay, it is the name in a certificate, which its signer chooses.
                type: string
              variables:
                description: The names of the first 50 variables in runtime_env. Their
                  values are never stored.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              workingDir:
                description: The working directory's address. That of an upload holds
                  the digest of its files.
                type: string
            required:
            - started
            - type
            type: object
          status:
            description: RayRunStatus is how the run went.
            properties:
              counts:
                description: In a Summary, who ran how many.
                items:
                  description: RunCount stands for one user's runs.
                  properties:
                    count:
                      description: How many runs.
                      format: int64
                      type: integer
                    first:
                      description: When the first one started.
                      format: date-time
                      type: string
                    last:
                      description: When the last one started.
                      format: date-time
                      type: string
                    user:
                      description: The user, or (others) past the 200th of a day.
                      type: string
                  required:
                  - count
                  - first
                  - last
                  - user
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              deletedBy:
                description: Who deleted it from Ray through the proxy.
                type: string
              editedTo:
                description: A RayJob's entrypoint after someone has changed it, its
                  working directory or its variables. Only the API server's audit
                  log says who.
                type: string
              ended:
                description: When rayguard learned that it had ended.
                format: date-time
                type: string
              lastCounted:
                description: In a Summary, the records that were counted last, so
                  that none is counted twice.
                items:
                  description: |-
                    UID is a type that holds unique ID values, including UUIDs.  Because we
                    don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                    intent and helps make sure that UIDs and names do not get conflated.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              lastSeen:
                description: When a proxy last confirmed that the session was open.
                format: date-time
                type: string
              log:
                description: The name of the job's log in the archive.
                type: string
              logURL:
                description: Where a user reads that log.
                type: string
              note:
                description: rayguard's own explanation of the outcome.
                type: string
              outcome:
                description: Running, Succeeded, Failed, Stopped, Refused, Deployed,
                  Closed or Unknown. Succeeded, Failed and Stopped are what Ray reported.
                type: string
              reported:
                description: What Ray said. The cluster's code can forge it.
                properties:
                  ended:
                    description: When it ended.
                    format: date-time
                    type: string
                  message:
                    description: The last KiB of the message for a failure.
                    type: string
                  started:
                    description: When it started.
                    format: date-time
                    type: string
                type: object
              stoppedBy:
                description: Who stopped the job through the proxy.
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
