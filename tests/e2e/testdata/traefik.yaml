# Traefik as an nginx-compatible Ingress controller, as itself, and as a Gateway.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: traefik
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: traefik
rules:
- apiGroups: ["", discovery.k8s.io]
  resources: [configmaps, endpointslices, namespaces, nodes, pods, secrets, services]
  verbs: [get, list, watch]
- apiGroups: [networking.k8s.io, gateway.networking.k8s.io]
  resources: ["*"]
  verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: traefik
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: traefik}
subjects:
- {kind: ServiceAccount, name: traefik, namespace: traefik}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: traefik
data:
  dynamic.yaml: |
    tls:
      stores:
        default:
          defaultCertificate: {certFile: /tls/tls.crt, keyFile: /tls/tls.key}
    http:
      serversTransports:
        rayguard: {insecureSkipVerify: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: traefik
spec:
  selector:
    matchLabels: {app: traefik}
  template:
    metadata:
      labels: {app: traefik}
    spec:
      serviceAccountName: traefik
      terminationGracePeriodSeconds: 1
      containers:
      - name: traefik
        image: traefik
        args:
        - --global.checknewversion=false
        - --global.sendanonymoususage=false
        - --entrypoints.websecure.address=:8443
        - --entrypoints.websecure.http.tls=true
        - --entrypoints.passthrough.address=:9443
        - --providers.providersthrottleduration=200ms
        - --providers.file.filename=/config/dynamic.yaml
        - --providers.kubernetesingressnginx
        - --providers.kubernetesingress.ingressclass=traefik
        - --providers.kubernetesgateway
        readinessProbe:
          tcpSocket: {port: 8443}
          periodSeconds: 2
        volumeMounts:
        - {name: config, mountPath: /config}
        - {name: tls, mountPath: /tls}
      volumes:
      - name: config
        configMap: {name: traefik}
      - name: tls
        secret: {secretName: wildcard}
---
apiVersion: v1
kind: Service
metadata:
  name: traefik
spec:
  selector: {app: traefik}
  ports:
  - {name: websecure, port: 443, targetPort: 8443}
  - {name: passthrough, port: 9443}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: nginx
spec: {controller: k8s.io/ingress-nginx}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: traefik
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: traefik
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: traefik
spec:
  gatewayClassName: traefik
  listeners:
  - name: https
    protocol: HTTPS
    port: 8443
    tls:
      certificateRefs: [{name: wildcard}]
    allowedRoutes:
      namespaces: {from: All}
  - name: passthrough
    protocol: TLS
    port: 9443
    tls: {mode: Passthrough}
    allowedRoutes:
      namespaces: {from: All}
