apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    alm-examples: |-
      [
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayAccess",
          "metadata": {
            "name": "demo"
          },
          "spec": {
            "rayClusterName": "demo"
          }
        },
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayAccessKey",
          "metadata": {
            "name": "acme"
          },
          "spec": {
            "access": [
              "App"
            ],
            "expires": "2027-03-01T00:00:00Z",
            "limits": {
              "openRequests": 8,
              "requestsPerMinute": 600
            },
            "secretHash": "sha256:0000000000000000000000000000000000000000000000000000000000000000",
            "service": true,
            "target": {
              "kind": "RayService",
              "name": "chat"
            }
          }
        },
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayAccessRevocation",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "user": "someone@example.com"
          }
        },
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayGuardPolicy",
          "metadata": {
            "name": "default"
          },
          "spec": {}
        },
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayGuardSession",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "expires": "2026-01-01T08:00:00Z",
            "sealed": "written-by-the-proxy",
            "user": "someone@example.com"
          }
        },
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayGuardSite",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "destination": {
              "cluster": "demo"
            },
            "host": "ray-dashboard-demo.apps.example.com",
            "target": {
              "name": "demo",
              "namespace": "team-a",
              "resource": "rayclusters",
              "uid": "00000000-0000-0000-0000-000000000000"
            }
          }
        },
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayKeyUsage",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "keyUID": "00000000-0000-0000-0000-000000000000"
          }
        },
        {
          "apiVersion": "rayguard.io/v1alpha1",
          "kind": "RayRun",
          "metadata": {
            "name": "example"
          },
          "spec": {
            "cluster": "demo",
            "entrypoint": "python train.py",
            "started": "2030-01-01T09:00:00Z",
            "type": "Job",
            "user": "someone@example.com"
          }
        }
      ]
    capabilities: Seamless Upgrades
    categories: Security,AI/Machine Learning
    containerImage: registry.example/rayguard:v0.4.0
    createdAt: "2026-12-25T00:00:00Z"
    description: Makes every KubeRay RayCluster isolated, encrypted and reachable
      through sign-in, without changing its manifest.
    features.operators.openshift.io/cnf: "false"
    features.operators.openshift.io/cni: "false"
    features.operators.openshift.io/csi: "false"
    features.operators.openshift.io/disconnected: "true"
    features.operators.openshift.io/fips-compliant: "false"
    features.operators.openshift.io/proxy-aware: "true"
    features.operators.openshift.io/tls-profiles: "true"
    features.operators.openshift.io/token-auth-aws: "false"
    features.operators.openshift.io/token-auth-azure: "false"
    features.operators.openshift.io/token-auth-gcp: "false"
    operatorframework.io/initialization-resource: '{"apiVersion":"rayguard.io/v1alpha1","kind":"RayGuardPolicy","metadata":{"name":"default"},"spec":{}}'
    operatorframework.io/suggested-namespace: rayguard-system
    operators.operatorframework.io/builder: operator-sdk-v1.42.0
    operators.operatorframework.io/internal-objects: '["rayguardsessions.rayguard.io"]'
    operators.operatorframework.io/project_layout: go.kubebuilder.io/v4
    repository: https://github.com/rayguard/rayguard
    support: Community
  labels:
    operatorframework.io/arch.amd64: supported
    operatorframework.io/arch.arm64: supported
    operatorframework.io/os.linux: supported
  name: rayguard.v0.4.0
  namespace: placeholder
spec:
  apiservicedefinitions: {}
  customresourcedefinitions:
    owned:
    - description: |-
        RayAccess reports how to reach one RayCluster and how it is protected. The
        operator makes it, under the cluster's name; editing it changes nothing.
      displayName: Ray Access
      kind: RayAccess
      name: rayaccesses.rayguard.io
      resources:
      - kind: Deployment
        name: ""
        version: v1
      - kind: Ingress
        name: ""
        version: v1
      - kind: NetworkPolicy
        name: ""
        version: v1
      - kind: RayCluster
        name: ""
        version: v1
      - kind: Route
        name: ""
        version: v1
      - kind: Secret
        name: ""
        version: v1
      - kind: Service
        name: ""
        version: v1
      specDescriptors:
      - description: The RayCluster in this namespace. Always the RayAccess's own
          name.
        displayName: RayCluster
        path: rayClusterName
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:ray.io:v1:RayCluster
      statusDescriptors:
      - description: |-
          The address for browsers and for "ray job submit". When nothing is exposed,
          it works inside the cluster only.
        displayName: Dashboard
        path: dashboardURL
        x-descriptors:
        - urn:alm:descriptor:org.w3:link
      - description: The address for ray.init with a client certificate.
        displayName: Ray Client address
        path: clientURL
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The RayJob or RayService whose current cluster this is, as rayjobs/NAME
          or rayservices/NAME.
        displayName: Current cluster of
        path: activeFor
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The published ports. Absent if there are none.
        displayName: Published ports
        path: apps
      - description: The certificates, in PEM form, that verify internalURL.
        displayName: CABundle
        path: caBundle
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: When the cluster's CA certificate expires. It is renewed before
          that.
        displayName: CA expiry
        path: caExpiry
        x-descriptors:
        - urn:alm:descriptor:text
      - description: |-
          Ready, NetworkIsolated, RayTokenRequired, TLSActive, DashboardAvailable and ClientAvailable,
          and KubeRayAdmitted while a RayJob or RayService uses the cluster.
          Each message says what to do, if anything.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: The autoscaler's ServiceAccount, if rayguard created it. It is
          created again when deleted.
        displayName: Created ServiceAccount
        path: createdServiceAccount
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:ServiceAccount
      - description: What the policy blocks or objects to, each with its remedy. Absent
          if there is nothing.
        displayName: Findings
        path: findings
      - description: The proxy's address for pods, whatever the exposure. It takes
          tokens and keys.
        displayName: Address inside the cluster
        path: internalURL
        x-descriptors:
        - urn:alm:descriptor:text
      - description: 'The result of the last isolation test: Blocked or Connected.
          Absent if none was made.'
        displayName: Isolation Test
        path: isolationTest
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The RayGuardPolicy in force.
        displayName: Policy
        path: policy
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes:rayguard.io:v1alpha1:RayGuardPolicy
      - description: The dashboard of the owning RayJob or RayService, which follows
          its active cluster. It needs the Shared proxy.
        displayName: Dashboard of the owner
        path: stableURL
        x-descriptors:
        - urn:alm:descriptor:org.w3:link
      - description: The result of the last TLS test. It is set only for a head that
          runs its own command, or has failed.
        displayName: TLS test
        path: tlsTest
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: The result of the last call to the dashboard without Ray's token.
          It is set only in token mode.
        displayName: Token test
        path: tokenTest
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: The values of its policy that protect less than the defaults.
          Absent if there are none.
        displayName: Weaker settings
        path: weakerSettings
      version: v1alpha1
    - description: |-
        RayAccessKey lets the holder of a secret use one Ray object, in the listed ways only.
        A personal key acts as its creator, and a service key as no one. Deleting either revokes it.
      displayName: Ray Access Key
      kind: RayAccessKey
      name: rayaccesskeys.rayguard.io
      resources:
      - kind: RoleBinding
        name: ""
        version: v1
      specDescriptors:
      - description: The one Ray object that the key opens. It cannot be changed.
        displayName: Target
        path: target
      - description: |-
          Read is for the dashboard, Run for the dashboard, jobs and ray://, and App
          for published ports. In a personal key, each works only while the creator has that right too.
          The list must not be absent or empty, and cannot be changed.
        displayName: Access
        path: access
      - description: |-
          The SHA-256 of the secret, as sha256: and 64 hexadecimal digits. The secret is
          rayguard_, the key's name, an underscore, and 26 to 128 random letters and digits.
          It cannot be changed.
        displayName: Secret Hash
        path: secretHash
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: When the key stops working. A personal key is then deleted, and
          a service key 45 days later, with the counts of its use.
        displayName: Expires
        path: expires
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Limits on the key's requests.
        displayName: Limits
        path: limits
      - description: |-
          A service key belongs to its target and depends on no person. It takes only the
          access App, and making one takes the right to update the target. It cannot be changed.
        displayName: Service
        path: service
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: A revoked key opens nothing. This cannot be unset.
        displayName: Revoked
        path: revoked
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Replaces the key's secret. Removing this field does not bring
          the earlier secret back.
        displayName: Rotation
        path: rotation
      - description: 'Who stored the key. The holder of a personal key acts as this
          user. Leave it out: admission fills it in. It cannot be changed.'
        displayName: Creator
        path: creator
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: For how many seconds the secret that this one replaces keeps
          working.
        displayName: Overlap Seconds
        path: rotation.overlapSeconds
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: The SHA-256 of the new secret, in the form of spec.secretHash.
        displayName: Secret Hash
        path: rotation.secretHash
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      statusDescriptors:
      - description: Ready says whether the proxies accept the key, and if not, why.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: Whether the API server compared spec.creator with the user who
          stored the key. Without that, the key is refused.
        displayName: Creator Verified
        path: creatorVerified
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Until when a person's groups and extra values count. After that,
          only rights that are bound to their name do.
        displayName: Groups Until
        path: groupsUntil
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The end of the longest life that the policy allows this key.
          It is absent while the key is refused.
        displayName: Not After
        path: notAfter
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The secrets that count in place of spec.secretHash.
        displayName: Rotation
        path: rotation
      - description: Whether the key was a service key when it was verified.
        displayName: Service
        path: service
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Set if the key will stop working before it expires. The condition
          Ready says why.
        displayName: Stops At
        path: stopsAt
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
    - description: |-
        RayAccessRevocation ends, in its namespace, the sessions and open streams of one user
        that are older than itself. It takes no right away. kubectl rayguard revoke makes it.
      displayName: Ray Access Revocation
      kind: RayAccessRevocation
      name: rayaccessrevocations.rayguard.io
      resources:
      - kind: RoleBinding
        name: ""
        version: v1
      specDescriptors:
      - description: Whose sessions and streams end. This is for people to read; the
          proxies go by the object's name.
        displayName: User
        path: user
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      statusDescriptors:
      - description: When the operator deletes the revocation, because each session
          that is older has expired.
        displayName: Kept Until
        path: keptUntil
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
    - description: |-
        RayGuardPolicy makes the RayClusters of the namespaces that it selects
        isolated, encrypted and reachable through sign-in.
      displayName: RayGuard Policy
      kind: RayGuardPolicy
      name: rayguardpolicies.rayguard.io
      resources:
      - kind: ClusterRoleBinding
        name: ""
        version: v1
      - kind: Deployment
        name: ""
        version: v1
      - kind: NetworkPolicy
        name: ""
        version: v1
      - kind: PodDisruptionBudget
        name: ""
        version: v1
      - kind: Secret
        name: ""
        version: v1
      - kind: Service
        name: ""
        version: v1
      - kind: ServiceAccount
        name: ""
        version: v1
      specDescriptors:
      - description: The namespaces to protect. Absent or empty, all of them.
        displayName: Namespaces
        path: namespaceSelector
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:selector:core:v1:Namespace
      - description: |-
          Among the policies that select a namespace, the highest priority wins, then
          the name that sorts first. Policies are never merged.
        displayName: Priority
        path: priority
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: |-
          Another policy, whose Shared proxy, exposure and sign-in this one uses. Absent, it has its own.
          This one may then not set exposure, network.peers.proxy, history.archive, or in dashboard the sign-in, drainSeconds,
          apiOutageGrace and the settings of the proxy's pods. All else is its own, with the usual defaults.
        displayName: Proxy from
        path: proxyFrom
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: How users reach the proxy from outside Kubernetes.
        displayName: Exposure
        path: exposure
      - description: The proxy, which serves the dashboard, the job API, ray:// and
          published ports.
        displayName: Dashboard
        path: dashboard
      - description: The port behind ray.init("ray://...").
        displayName: Client
        path: client
      - description: Mutual TLS between Ray's processes, from one CA per RayCluster.
        displayName: TLS
        path: tls
      - description: The NetworkPolicies that limit who can connect to Ray's pods.
        displayName: Network
        path: network
      - description: Help for clusters that run Ray's autoscaler.
        displayName: Autoscaler
        path: autoscaler
      - description: What to do about Ray objects that weaken their own protection.
        displayName: Admission
        path: admission
      - description: Limits on RayAccessKeys.
        displayName: Keys
        path: keys
      - description: Ray's own token, which is the second barrier behind the NetworkPolicies.
        displayName: Ray Token
        path: rayToken
      - description: The record of who ran what.
        displayName: History
        path: history
      - description: A head with enableIngress. The NetworkPolicies block KubeRay's
          Ingress in any case.
        displayName: Enable Ingress
        path: admission.enableIngress
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Allow
        - urn:alm:descriptor:com.tectonic.ui:select:Warn
        - urn:alm:descriptor:com.tectonic.ui:select:Refuse
      - description: A group with hostNetwork or a second network interface, to which
          NetworkPolicies do not apply.
        displayName: Host Network
        path: admission.hostNetwork
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Allow
        - urn:alm:descriptor:com.tectonic.ui:select:Warn
        - urn:alm:descriptor:com.tectonic.ui:select:Refuse
      - description: |-
          A cluster that cannot have Ray's own token, or turns it off. Auto refuses it where the token would be
          its only barrier, as for a RayJob, a RayService or hostNetwork, and otherwise warns.
        displayName: No Ray Token
        path: admission.noRayToken
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Auto
        - urn:alm:descriptor:com.tectonic.ui:select:Allow
        - urn:alm:descriptor:com.tectonic.ui:select:Warn
        - urn:alm:descriptor:com.tectonic.ui:select:Refuse
      - description: The annotations rayguard.io/open-ports and rayguard.io/trust-clusters.
          Refuse also closes what they have opened.
        displayName: Open Ports
        path: admission.openPorts
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Allow
        - urn:alm:descriptor:com.tectonic.ui:select:Warn
        - urn:alm:descriptor:com.tectonic.ui:select:Refuse
      - description: A cluster with certificates or TLS variables of its own.
        displayName: Own TLS
        path: admission.ownTLS
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Allow
        - urn:alm:descriptor:com.tectonic.ui:select:Warn
        - urn:alm:descriptor:com.tectonic.ui:select:Refuse
      - description: A cluster that sets RAY_USE_TLS to 0. Unless it is refused, that
          cluster runs without TLS.
        displayName: TLS off
        path: admission.tlsOff
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Allow
        - urn:alm:descriptor:com.tectonic.ui:select:Warn
        - urn:alm:descriptor:com.tectonic.ui:select:Refuse
      - description: |-
          Whether to create the ServiceAccount that an autoscaling head names, if it
          is missing. KubeRay starts no pod until it exists.
          rayguard removes it with the last cluster that uses it.
        displayName: Create ServiceAccount
        path: autoscaler.createServiceAccount
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: |-
          Whether callers with a client certificate may connect, to the head or through
          the proxy's relay. Certificates are outside RBAC. The plugin and the sidecar work without this.
        displayName: Expose
        path: client.expose
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Annotations for the proxy's Deployment and pods.
        displayName: Annotations
        path: dashboard.annotations
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          How much longer callers stay allowed while the API server does not answer,
          even if their right is revoked. Unset, it is 0s.
        displayName: API Outage Grace
        path: dashboard.apiOutageGrace
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          How long a stopping proxy lets open answers, WebSockets and ray://
          sessions go on. Unset, it is 30.
        displayName: Drain Seconds
        path: dashboard.drainSeconds
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Whether to run a proxy. Without one, the dashboard is not exposed.
        displayName: Enabled
        path: dashboard.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: |-
          Whether to hide the values of runtime_env, and Ray's own logs, from viewers.
          What jobs print, error messages and entrypoints stay visible.
        displayName: Hide Secrets
        path: dashboard.hideSecrets
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: |-
          Secrets for pulling rayguard's image, in the namespace of each proxy, Ray pod
          and connected pod. Absent or empty, none.
        displayName: Image Pull Secrets
        path: dashboard.imagePullSecrets
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Labels for the proxy's Deployment and pods.
        displayName: Labels
        path: dashboard.labels
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          A link to your log store, which the page of an ended RayJob offers. The
          proxy fills in {namespace}, {kind}, {name} and {cluster}.
        displayName: Logs URL
        path: dashboard.logsURL
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Node labels that proxy pods require.
        displayName: Node Selector
        path: dashboard.nodeSelector
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Browser sign-in through OpenID Connect, for the Shared proxy.
        displayName: OpenID Connect
        path: dashboard.oidc
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:dashboard.proxy:Shared
      - description: The PriorityClass of proxy pods.
        displayName: Priority Class Name
        path: dashboard.priorityClassName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          Shared runs in the operator's namespace, so users' tokens never enter a tenant's.
          Dedicated runs one pod beside each RayCluster, which the CodeFlare SDK needs.
        displayName: Proxy
        path: dashboard.proxy
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Dedicated
        - urn:alm:descriptor:com.tectonic.ui:select:Shared
      - description: |-
          Replaces the proxy container's requests and limits. Under a ResourceQuota,
          set both for CPU and memory.
        displayName: Resources
        path: dashboard.resources
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:resourceRequirements
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          How many clusters of one namespace get routes to a Shared proxy. Its RayJobs,
          RayServices and published ports get as many again. Unset, it is 500.
        displayName: Routes Per Namespace
        path: dashboard.routesPerNamespace
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: Taints that proxy pods tolerate. Absent or empty, none.
        displayName: Tolerations
        path: dashboard.tolerations
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: The port on which users reach TLS passthrough from outside, for
          URLs.
        displayName: Client Port
        path: exposure.clientPort
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: The port on which users reach dashboards from outside, for URLs.
        displayName: Dashboard Port
        path: exposure.dashboardPort
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: The domain of all host names. For Routes, it defaults to OpenShift's
          ingress domain.
        displayName: Domain
        path: exposure.domain
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Settings for type Gateway.
        displayName: Gateway
        path: exposure.gateway
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:exposure.type:Gateway
      - description: Settings for type Ingress.
        displayName: Ingress
        path: exposure.ingress
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:exposure.type:Ingress
      - description: |-
          Settings for type LoadBalancer. Under another type, a certificateSecretName here
          runs the load balancer beside the routes, so that DNS can move without a gap.
        displayName: Load Balancer
        path: exposure.loadBalancer
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:fieldDependency:exposure.type:LoadBalancer
      - description: Settings for Routes.
        displayName: Route
        path: exposure.route
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          PerHost writes one route for each host name. Wildcard writes one Ingress or
          HTTPRoute for all of them, and needs the Shared proxy. Unset, it is PerHost.
        displayName: Routing
        path: exposure.routing
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:PerHost
        - urn:alm:descriptor:com.tectonic.ui:select:Wildcard
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          Auto means Route on OpenShift unless routing is Wildcard, else Ingress if a domain is set, else None.
          LoadBalancer needs the Shared proxy. With None the proxy is reachable inside the cluster only.
        displayName: Type
        path: exposure.type
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Auto
        - urn:alm:descriptor:com.tectonic.ui:select:Route
        - urn:alm:descriptor:com.tectonic.ui:select:Ingress
        - urn:alm:descriptor:com.tectonic.ui:select:Gateway
        - urn:alm:descriptor:com.tectonic.ui:select:LoadBalancer
        - urn:alm:descriptor:com.tectonic.ui:select:None
      - description: An S3-compatible bucket, which gets every audit line, every record
          and each job's log.
        displayName: Archive
        path: history.archive
      - description: The bucket, which must exist.
        displayName: Bucket
        path: history.archive.bucket
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The server's URL, such as https://s3.eu-west-1.amazonaws.com.
        displayName: Endpoint
        path: history.archive.endpoint
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: A folder in the bucket.
        displayName: Prefix
        path: history.archive.prefix
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: |-
          A Secret in the operator's namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and
          for a private CA ca.crt. Absent, the proxy uses its pod's own identity.
        displayName: Secret Name
        path: history.archive.secretName
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: How long a record is kept after its run has started. 0s turns
          the record off. Unset, it is 720h.
        displayName: Keep For
        path: history.keepFor
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: How many records a namespace keeps. Past that, who ran how many
          and when remains. Unset, it is 1000.
        displayName: Max Per Namespace
        path: history.maxPerNamespace
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: |-
          How long a key may last, counted from its creation. This also holds for
          the keys that exist. 0s turns keys off. Unset, it is 2160h.
        displayName: Max Lifetime
        path: keys.maxLifetime
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: |-
          What Ray's pods may reach, as a NetworkPolicy's egress rules. Absent, anything.
          Empty, only what rayguard always adds: their own and trusted clusters, DNS,
          and the API server where Ray needs it.
        displayName: Egress
        path: network.egress
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          Whether to keep NetworkPolicies. Without them, any pod can run code on Ray
          through the dashboard and agent ports, which TLS does not cover.
        displayName: Enabled
        path: network.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Replaces the default sources of traffic, port by port.
        displayName: Peers
        path: network.peers
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: |-
          Lets every pod of a cluster's namespace reach its dashboard and client
          ports directly, without signing in.
        displayName: Trust Namespace
        path: network.trustNamespace
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: |-
          Gives each new RayCluster authOptions with the mode token. No token is added under
          network.trustNamespace or network.peers.dashboard, because those callers have none.
        displayName: Enabled
        path: rayToken.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: |-
          Whether the proxy reaches the dashboard over mutual TLS, through one more
          container on the head. A running head changes when it restarts. It applies only while TLS is enabled.
        displayName: TLS to the dashboard
        path: tls.dashboard
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Whether Ray's pods get certificates. A running cluster changes
          when it restarts.
        displayName: Enabled
        path: tls.enabled
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: |-
          How long a cluster's CA is valid, such as 8760h. It is renewed with the same
          private key when a third is left. A pod stops working when the CA certificate
          that it started with expires.
        displayName: Validity
        path: tls.validity
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
        - urn:alm:descriptor:com.tectonic.ui:advanced
      statusDescriptors:
      - description: Ready and BrowserSignIn, and where they apply, WildcardRouted
          and LoadBalancerReady.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: The domain under which host names are made.
        displayName: Domain
        path: domain
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The exposure type in force, with Auto resolved.
        displayName: Exposure
        path: exposure
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The page on which users find their clusters. It needs the Shared
          proxy and exposure.
        displayName: Home page
        path: homeURL
        x-descriptors:
        - urn:alm:descriptor:org.w3:link
      - description: The last valid namespaceSelector, which stands in for an invalid
          one.
        displayName: Last Valid Selector
        path: lastValidSelector
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: The version of the operator that wrote this status.
        displayName: Operator Version
        path: operatorVersion
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The one redirect URI to register with the OpenID Connect provider.
        displayName: Redirect URI
        path: redirectURI
        x-descriptors:
        - urn:alm:descriptor:text
      - description: |-
          The host name of the Shared proxy's Service. The plugin checks a RayAccess against it.
          It can do so only for users who may list policies.
        displayName: Shared proxy
        path: sharedProxyHost
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The values in the spec that protect less than the defaults. Absent
          if there are none.
        displayName: Weaker settings
        path: weakerSettings
      version: v1alpha1
    - description: |-
        RayGuardSession is a browser's sign-in to a Shared proxy, which makes it in
        the operator's namespace. Deleting it signs that browser out of every host.
      displayName: RayGuard Session
      kind: RayGuardSession
      name: rayguardsessions.rayguard.io
      resources:
      - kind: Deployment
        name: ""
        version: v1
      specDescriptors:
      - description: When the session ends at the latest. A Shared proxy then deletes
          it.
        displayName: Expires
        path: expires
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The user's groups and the provider's token, encrypted with the
          proxy's key.
        displayName: Sealed
        path: sealed
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:hidden
      - description: Who signed in. This is for admins to read; the proxy goes by
          the sealed part.
        displayName: User
        path: user
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      statusDescriptors:
      - description: |-
          When the identity provider last confirmed the user and the groups. It is
          absent where the provider gave no refresh token.
        displayName: Confirmed
        path: confirmed
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
    - description: |-
        RayGuardSite is one host that a Shared proxy serves. The operator keeps these in its own
        namespace, where tenants can neither read nor write them. Their spec may change in any release.
      displayName: RayGuard Site
      kind: RayGuardSite
      name: rayguardsites.rayguard.io
      resources:
      - kind: Deployment
        name: ""
        version: v1
      specDescriptors:
      - description: The published port that the host serves. Absent, it serves the
          dashboard.
        displayName: App
        path: app
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: |-
          How to reach that cluster. Only the site of a cluster's own dashboard has this,
          once the cluster is isolated. Nothing is forwarded to a cluster before that.
        displayName: Cluster
        path: cluster
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: The cluster to which the host leads now.
        displayName: Destination
        path: destination
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      - description: The host name.
        displayName: Host
        path: host
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The Ray object that the host belongs to.
        displayName: Target
        path: target
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:advanced
      statusDescriptors:
      - description: Where users reach the site.
        displayName: URL
        path: url
        x-descriptors:
        - urn:alm:descriptor:org.w3:link
      version: v1alpha1
    - description: RayKeyUsage counts the requests of one key, and is deleted with
        it. Only the Shared proxy can write it.
      displayName: Ray Key Usage
      kind: RayKeyUsage
      name: raykeyusages.rayguard.io
      resources:
      - kind: Deployment
        name: ""
        version: v1
      specDescriptors:
      - description: The UID of the RayAccessKey of the same name.
        displayName: Key UID
        path: keyUID
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      statusDescriptors:
      - description: The last 100 days with requests, the oldest first.
        displayName: Days
        path: days
      - description: When a request with the key last ended.
        displayName: Last Used
        path: lastUsed
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
    - description: |-
        RayRun is the record of one job, RayJob, ray:// session or deployment to Ray Serve. It outlives
        its cluster. Only the operator and the Shared proxy can write or delete it.
      displayName: Ray Run
      kind: RayRun
      name: rayruns.rayguard.io
      resources:
      - kind: Deployment
        name: ""
        version: v1
      specDescriptors:
      - description: The RayCluster.
        displayName: Cluster
        path: cluster
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Its UID.
        displayName: Cluster UID
        path: clusterUID
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The command, or the import paths of Serve's applications, up
          to 2 KiB.
        displayName: Entrypoint
        path: entrypoint
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The RayAccessKey that was used.
        displayName: Key
        path: key
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The RayJob or RayService that owns the cluster, as rayjobs/NAME
          or rayservices/NAME.
        displayName: Parent
        path: parent
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The name of the RayJob.
        displayName: Ray Job
        path: rayJob
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: When it was submitted.
        displayName: Started
        path: started
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The job's ID in Ray.
        displayName: Submission ID
        path: submissionID
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Job for the job API, RayJob, Session for ray://, Serve for a
          deployment, or Summary.
        displayName: Type
        path: type
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Who ran it. For a RayJob, that is its creator. For the relay,
          it is the name in a certificate, which its signer chooses.
        displayName: User
        path: user
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: The names of the first 50 variables in runtime_env. Their values
          are never stored.
        displayName: Variables
        path: variables
      - description: The working directory's address. That of an upload holds the
          digest of its files.
        displayName: Working Dir
        path: workingDir
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      statusDescriptors:
      - description: In a Summary, who ran how many.
        displayName: Counts
        path: counts
      - description: Who deleted it from Ray through the proxy.
        displayName: Deleted By
        path: deletedBy
        x-descriptors:
        - urn:alm:descriptor:text
      - description: A RayJob's entrypoint after someone has changed it, its working
          directory or its variables. Only the API server's audit log says who.
        displayName: Edited To
        path: editedTo
        x-descriptors:
        - urn:alm:descriptor:text
      - description: When rayguard learned that it had ended.
        displayName: Ended
        path: ended
        x-descriptors:
        - urn:alm:descriptor:text
      - description: In a Summary, the records that were counted last, so that none
          is counted twice.
        displayName: Last Counted
        path: lastCounted
      - description: When a proxy last confirmed that the session was open.
        displayName: Last Seen
        path: lastSeen
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The name of the job's log in the archive.
        displayName: Log
        path: log
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Where a user reads that log.
        displayName: Log URL
        path: logURL
        x-descriptors:
        - urn:alm:descriptor:org.w3:link
      - description: rayguard's own explanation of the outcome.
        displayName: Note
        path: note
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Running, Succeeded, Failed, Stopped, Refused, Deployed, Closed
          or Unknown. Succeeded, Failed and Stopped are what Ray reported.
        displayName: Outcome
        path: outcome
        x-descriptors:
        - urn:alm:descriptor:text
      - description: What Ray said. The cluster's code can forge it.
        displayName: Reported
        path: reported
      - description: Who stopped the job through the proxy.
        displayName: Stopped By
        path: stoppedBy
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1alpha1
  description: |
    Ray runs any code that reaches its ports. rayguard closes them on every KubeRay RayCluster, without changing the
    manifest that its owner wrote:

    - **Isolated.** NetworkPolicies admit only the cluster's own pods, KubeRay and a proxy.
    - **Encrypted.** Each pod gets its own certificate.
    - **Reachable through sign-in.** The dashboard and `ray://` are behind Kubernetes RBAC. `view` may look; `edit` may run code.
    - **Open to your notebooks and pipelines.** A pod with rayguard's label connects under its ServiceAccount.
    - **Models and tools behind sign-in.** With the Shared proxy, a published port gets an address that outlasts upgrades,
      and a home page shows users what they may open.

    ## From install to a URL

    1. Install KubeRay 1.4 to 1.8, before or after rayguard. The network plugin must enforce NetworkPolicies.
    2. Create a **RayGuardPolicy**. On OpenShift the example needs no change. Elsewhere, set `exposure.domain` to a
       domain whose wildcard points at your Ingress controller.
    3. Create a RayCluster as usual, then run `kubectl get rayaccess` in its namespace, and open the URL.

    Clusters that are already running are isolated and get their URL at once. They get TLS when their owners restart
    them: rayguard never deletes a Ray pod.

    ## Before you uninstall

    Delete the policies, and restart the clusters that report `RestartRequired`. Without the operator, a cluster that
    uses TLS cannot add pods.
  displayName: rayguard
  icon:
  - base64data: PHN2ZyB4bWxucz0iaHR0cDovL3d3dy53My5vcmcvMjAwMC9zdmciIHZpZXdCb3g9IjAgMCAxMjggMTI4Ij48cGF0aCBkPSJNNjQgNiAxNCAyNHYzOGMwIDI5IDIwIDUxIDUwIDYxIDMwLTEwIDUwLTMyIDUwLTYxVjI0eiIgZmlsbD0iIzBiNmJjYiIvPjxwYXRoIGQ9Ik00MiA2MyA4MCAzOE00MiA2M2g0Nk00MiA2M2wzOCAyNSIgc3Ryb2tlPSIjZmZmIiBzdHJva2Utd2lkdGg9IjYiIHN0cm9rZS1saW5lY2FwPSJyb3VuZCIvPjxnIGZpbGw9IiNmZmYiPjxjaXJjbGUgY3g9IjQyIiBjeT0iNjMiIHI9IjEyIi8+PGNpcmNsZSBjeD0iODAiIGN5PSIzOCIgcj0iOCIvPjxjaXJjbGUgY3g9IjkwIiBjeT0iNjMiIHI9IjgiLz48Y2lyY2xlIGN4PSI4MCIgY3k9Ijg4IiByPSI4Ii8+PC9nPjwvc3ZnPg==
    mediatype: image/svg+xml
  install:
    spec:
      clusterPermissions:
      - rules:
        - apiGroups:
          - ""
          resources:
          - configmaps
          - secrets
          - serviceaccounts
          - services
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - ""
          resourceNames:
          - kube-dns
          - kubernetes
          resources:
          - endpoints
          verbs:
          - list
          - watch
        - apiGroups:
          - ""
          resources:
          - events
          verbs:
          - create
          - patch
        - apiGroups:
          - ""
          resources:
          - limitranges
          verbs:
          - list
          - watch
        - apiGroups:
          - ""
          resources:
          - namespaces
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - list
          - patch-as-granted
          - watch
        - apiGroups:
          - ""
          resources:
          - pods/resize
          verbs:
          - patch-as-granted
        - apiGroups:
          - admissionregistration.k8s.io
          resources:
          - validatingadmissionpolicies
          - validatingadmissionpolicybindings
          verbs:
          - create
          - list
          - watch
        - apiGroups:
          - admissionregistration.k8s.io
          resourceNames:
          - rayguard-autoscalers
          - rayguard-creators
          - rayguard-head-services
          - rayguard-hosts
          - rayguard-keys
          - rayguard-network
          - rayguard-pod-names
          - rayguard-proxy-pods
          - rayguard-proxy-workloads
          - rayguard-ray-pods
          - rayguard-records
          - rayguard-rules
          resources:
          - validatingadmissionpolicies
          - validatingadmissionpolicybindings
          verbs:
          - delete
          - get
          - update
        - apiGroups:
          - apiextensions.k8s.io
          resources:
          - customresourcedefinitions
          verbs:
          - list
          - watch
        - apiGroups:
          - apps
          resources:
          - deployments
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - authentication.k8s.io
          resources:
          - tokenreviews
          verbs:
          - create
        - apiGroups:
          - authorization.k8s.io
          resources:
          - subjectaccessreviews
          verbs:
          - create
        - apiGroups:
          - config.openshift.io
          resourceNames:
          - cluster
          resources:
          - apiservers
          - authentications
          - consoles
          - ingresses
          - proxies
          verbs:
          - list
          - watch
        - apiGroups:
          - gateway.networking.k8s.io
          resources:
          - backendtlspolicies
          - httproutes
          - tlsroutes
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - gateway.networking.k8s.io
          resources:
          - gatewayclasses
          - gateways
          verbs:
          - list
          - watch
        - apiGroups:
          - networking.k8s.io
          resources:
          - ingressclasses
          verbs:
          - list
          - watch
        - apiGroups:
          - networking.k8s.io
          resources:
          - ingresses
          - networkpolicies
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - policy
          resources:
          - poddisruptionbudgets
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - policy.networking.k8s.io
          resources:
          - adminnetworkpolicies
          - clusternetworkpolicies
          verbs:
          - list
          - watch
        - apiGroups:
          - ray.io
          resources:
          - rayclusters
          verbs:
          - get
          - list
          - patch-as-granted
          - watch
        - apiGroups:
          - ray.io
          resources:
          - raycronjobs
          verbs:
          - get
        - apiGroups:
          - ray.io
          resources:
          - rayjobs
          verbs:
          - get
          - list
          - watch
        - apiGroups:
          - ray.io
          resources:
          - rayservices
          verbs:
          - list
          - watch
        - apiGroups:
          - rayguard.io
          resources:
          - rayaccesses
          - rayguardsessions
          - rayguardsites
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - rayguard.io
          resources:
          - rayaccesses/status
          - rayaccesskeys/status
          - rayaccessrevocations/status
          - rayguardpolicies/status
          verbs:
          - update
        - apiGroups:
          - rayguard.io
          resources:
          - rayaccesskeys
          - rayaccessrevocations
          verbs:
          - delete
          - get
          - list
          - watch
        - apiGroups:
          - rayguard.io
          resources:
          - rayguardpolicies
          verbs:
          - create
          - list
          - watch
        - apiGroups:
          - rayguard.io
          resources:
          - raykeyusages
          verbs:
          - create
          - get
          - update
        - apiGroups:
          - rayguard.io
          resources:
          - rayruns
          verbs:
          - create
          - delete
          - get
          - list
          - record
          - update
          - watch
        - apiGroups:
          - rbac.authorization.k8s.io
          resources:
          - clusterrolebindings
          - rolebindings
          - roles
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - rbac.authorization.k8s.io
          resources:
          - clusterroles
          verbs:
          - list
          - watch
        - apiGroups:
          - rbac.authorization.k8s.io
          resourceNames:
          - rayguard-dedicated-proxy
          - rayguard-token-reviewer
          resources:
          - clusterroles
          verbs:
          - bind
        - apiGroups:
          - route.openshift.io
          resources:
          - routes
          verbs:
          - create
          - delete
          - get
          - list
          - update
          - watch
        - apiGroups:
          - route.openshift.io
          resources:
          - routes/custom-host
          verbs:
          - create
          - update
        serviceAccountName: rayguard-operator
      deployments:
      - label:
          app.kubernetes.io/name: rayguard-operator
        name: rayguard-operator
        spec:
          replicas: 2
          selector:
            matchLabels:
              app.kubernetes.io/name: rayguard-operator
          strategy:
            rollingUpdate:
              maxSurge: 1
              maxUnavailable: 0
            type: RollingUpdate
          template:
            metadata:
              labels:
                app.kubernetes.io/name: rayguard-operator
            spec:
              containers:
              - args:
                - operator
                - --leader-elect
                - --metrics-bind-address=:8443
                env:
                - name: POD_NAMESPACE
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.namespace
                - name: POD_IP
                  valueFrom:
                    fieldRef:
                      fieldPath: status.podIP
                - name: NODE_IP
                  valueFrom:
                    fieldRef:
                      fieldPath: status.hostIP
                - name: RELATED_IMAGE_RAYGUARD
                  value: registry.example/rayguard:v0.4.0
                - name: GOGC
                  value: "70"
                - name: GOMEMLIMIT
                  valueFrom:
                    resourceFieldRef:
                      divisor: "1"
                      resource: limits.memory
                image: registry.example/rayguard:v0.4.0
                imagePullPolicy: IfNotPresent
                lifecycle:
                  preStop:
                    sleep:
                      seconds: 5
                livenessProbe:
                  httpGet:
                    path: /healthz
                    port: probes
                  periodSeconds: 20
                  timeoutSeconds: 5
                name: manager
                ports:
                - containerPort: 9443
                  name: webhooks
                - containerPort: 8443
                  name: metrics
                - containerPort: 8081
                  name: probes
                readinessProbe:
                  httpGet:
                    path: /readyz
                    port: probes
                  periodSeconds: 3
                  timeoutSeconds: 3
                resources:
                  limits:
                    cpu: "2"
                    memory: 512Mi
                  requests:
                    cpu: 50m
                    memory: 128Mi
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
                terminationMessagePolicy: FallbackToLogsOnError
              securityContext:
                runAsNonRoot: true
                seccompProfile:
                  type: RuntimeDefault
              serviceAccountName: rayguard-operator
              topologySpreadConstraints:
              - labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: rayguard-operator
                maxSkew: 1
                topologyKey: kubernetes.io/hostname
                whenUnsatisfiable: ScheduleAnyway
      permissions:
      - rules:
        - apiGroups:
          - coordination.k8s.io
          resources:
          - leases
          verbs:
          - create
        - apiGroups:
          - coordination.k8s.io
          resourceNames:
          - rayguard
          resources:
          - leases
          verbs:
          - get
          - update
        serviceAccountName: rayguard-operator
    strategy: deployment
  installModes:
  - supported: false
    type: OwnNamespace
  - supported: false
    type: SingleNamespace
  - supported: false
    type: MultiNamespace
  - supported: true
    type: AllNamespaces
  keywords:
  - ray
  - kuberay
  - security
  - tls
  - networkpolicy
  - authentication
  links:
  - name: Documentation
    url: https://github.com/rayguard/rayguard
  maturity: alpha
  minKubeVersion: 1.30.0
  provider:
    name: rayguard
  relatedImages:
  - image: registry.example/rayguard:v0.4.0
    name: rayguard
  version: 0.4.0
  webhookdefinitions:
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Fail
    generateName: add-creator.rayguard.io
    rules:
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - rayclusters
      - raycronjobs
      - rayjobs
      - rayservices
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 10
    type: MutatingAdmissionWebhook
    webhookPath: /add-creator
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Fail
    generateName: add-token.rayguard.io
    rules:
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - rayclusters
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 10
    type: MutatingAdmissionWebhook
    webhookPath: /add-token
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Fail
    generateName: connect.rayguard.io
    objectSelector:
      matchLabels:
        rayguard.io/connect: "true"
    reinvocationPolicy: IfNeeded
    rules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 10
    type: MutatingAdmissionWebhook
    webhookPath: /connect-pods
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Fail
    generateName: create.rayguard.io
    rules:
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - rayclusters
      - raycronjobs
      - rayjobs
      - rayservices
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 10
    type: ValidatingAdmissionWebhook
    webhookPath: /validate-ray
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Ignore
    generateName: keep-creator.rayguard.io
    rules:
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - rayclusters
      - raycronjobs
      - rayjobs
      - rayservices
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 3
    type: MutatingAdmissionWebhook
    webhookPath: /keep-creator
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Ignore
    generateName: keep-token.rayguard.io
    rules:
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - rayclusters
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 3
    type: MutatingAdmissionWebhook
    webhookPath: /keep-token
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Fail
    generateName: keys.rayguard.io
    rules:
    - apiGroups:
      - rayguard.io
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      resources:
      - rayaccesskeys
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 10
    type: MutatingAdmissionWebhook
    webhookPath: /admit-key
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Fail
    generateName: pods.rayguard.io
    objectSelector:
      matchExpressions:
      - key: ray.io/node-type
        operator: In
        values:
        - head
        - worker
    reinvocationPolicy: IfNeeded
    rules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 10
    type: MutatingAdmissionWebhook
    webhookPath: /mutate-pods
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Ignore
    generateName: policies.rayguard.io
    rules:
    - apiGroups:
      - rayguard.io
      apiVersions:
      - v1alpha1
      operations:
      - CREATE
      - UPDATE
      resources:
      - rayguardpolicies
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 10
    type: ValidatingAdmissionWebhook
    webhookPath: /validate-policy
  - admissionReviewVersions:
    - v1
    containerPort: 443
    deploymentName: rayguard-operator
    failurePolicy: Ignore
    generateName: update.rayguard.io
    rules:
    - apiGroups:
      - ray.io
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - rayclusters
      - raycronjobs
      - rayjobs
      - rayservices
    sideEffects: None
    targetPort: 9443
    timeoutSeconds: 3
    type: ValidatingAdmissionWebhook
    webhookPath: /validate-ray
