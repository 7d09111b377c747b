# An owner's own sign-in sidecar, and TensorBoard.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: sidecars}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
        - {name: head, image: 'rayproject/ray:2.54.0', ports: [{name: dashboard, containerPort: 8265}, {name: client, containerPort: 10001}, {name: tensorboard, containerPort: 6006}]}
        - {name: gate, image: gate, ports: [{name: gate, containerPort: 8081}]}
---
# A second container that is a Ray driver.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: driver}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
        - {name: head, image: 'rayproject/ray:2.54.0'}
        - {name: driver, image: 'rayproject/ray:2.54.0', command: [sh, -c, "until ray health-check --address 127.0.0.1:6379; do sleep 2; done; sleep infinity"]}
---
# Serve over gRPC, on a port whose name does not start with serve.
apiVersion: ray.io/v1
kind: RayService
metadata: {name: grpc}
spec:
  serveConfigV2: |
    grpc_options: {port: 9000}
    applications: [{name: app, import_path: "app:app"}]
  rayClusterConfig:
    headGroupSpec:
      template:
        spec:
          containers:
          - {name: head, image: 'rayproject/ray:2.54.0', ports: [{name: dashboard, containerPort: 8265}, {name: client, containerPort: 10001}, {name: serve, containerPort: 8000}, {name: grpc, containerPort: 9000}]}
---
# Nodes that advertise a DNS name.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: named}
spec:
  headGroupSpec:
    rayStartParams: {node-ip-address: "$(hostname).nodes.team.svc.cluster.local"}
    template: {spec: {subdomain: nodes, containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}
---
# A workflow engine's job, whose users cannot change these fields.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: generated}
spec:
  entrypoint: "true"
  rayClusterSpec:
    headGroupSpec:
      enableIngress: true
      serviceType: NodePort
      template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0'}]}}
---
# Variables from an old template of the CodeFlare SDK.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: leftover}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
        - name: head
          image: 'rayproject/ray:2.54.0'
          env:
          - {name: RAY_USE_TLS, value: "0"}
          - {name: RAY_TLS_SERVER_CERT, value: /home/ray/workspace/tls/server.crt}
          - {name: RAY_TLS_SERVER_KEY, value: /home/ray/workspace/tls/server.key}
          - {name: RAY_TLS_CA_CERT, value: /home/ray/workspace/tls/ca.crt}
---
# A pipeline that names the head's Service.
apiVersion: v1
kind: Pod
metadata: {name: pipeline}
spec:
  restartPolicy: Never
  containers:
  - {name: submit, image: 'rayproject/ray:2.54.0', command: [ray, job, submit, --address, "http://sidecars-head-svc:8265", --, "true"]}
---
# A NetworkPolicy that lets that pipeline in.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: let-ci-in}
spec:
  podSelector: {matchLabels: {ray.io/node-type: head}}
  ingress:
  - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ci}}}]
    ports: [{port: 8265}]
