# A default router and a shard, under the names that OpenShift gives them.
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-ingress}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: openshift-config-managed}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: rayguard-system}}
---
apiVersion: config.openshift.io/v1
kind: Ingress
metadata: {name: cluster}
spec: {domain: apps.rayguard.test}
---
# OpenShift puts this into every namespace.
apiVersion: v1
kind: ConfigMap
metadata:
  name: openshift-service-ca.crt
  namespace: rayguard-system
  annotations: {service.beta.openshift.io/inject-cabundle: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: openshift}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: default, namespace: openshift-ingress}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: router, namespace: openshift-ingress}
data:
  TEMPLATE_FILE: /var/lib/haproxy/conf/haproxy-config.template
  RELOAD_SCRIPT: /var/lib/haproxy/reload-haproxy
  RELOAD_INTERVAL: 1s
  ROUTER_SERVICE_NAMESPACE: openshift-ingress
  DEFAULT_CERTIFICATE_PATH: /etc/router/wildcard.pem
  DEFAULT_DESTINATION_CA_PATH: /etc/router/service-ca.crt
  ROUTER_DISABLE_HTTP2: "true"
  ROUTER_MAX_CONNECTIONS: "1000"
  STATS_PORT: "0"
---
apiVersion: v1
kind: Service
metadata: {name: router-internal-default, namespace: openshift-ingress}
spec:
  selector: {router: default}
  ports:
  - {name: https, port: 443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: router-default, namespace: openshift-ingress}
spec:
  selector:
    matchLabels: {router: default}
  template:
    metadata:
      labels: {router: default}
    spec:
      containers:
      - name: router
        image: sandbox.test/openshift:local
        command: [/openshift-router, --name=default, "--labels=shard!=internal", --router-canonical-hostname=router.apps.rayguard.test]
        envFrom:
        - configMapRef: {name: router}
        readinessProbe:
          tcpSocket: {port: 443}
          periodSeconds: 2
        volumeMounts:
        - {name: certificates, mountPath: /etc/router}
      volumes:
      - name: certificates
        secret: {secretName: router}
---
apiVersion: v1
kind: Service
metadata: {name: router-internal-shard, namespace: openshift-ingress}
spec:
  selector: {router: shard}
  ports:
  - {name: https, port: 443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: router-shard, namespace: openshift-ingress}
spec:
  selector:
    matchLabels: {router: shard}
  template:
    metadata:
      labels: {router: shard}
    spec:
      containers:
      - name: router
        image: sandbox.test/openshift:local
        command: [/openshift-router, --name=shard, "--labels=shard=internal", --router-canonical-hostname=router.shard.rayguard.test]
        envFrom:
        - configMapRef: {name: router}
        readinessProbe:
          tcpSocket: {port: 443}
          periodSeconds: 2
        volumeMounts:
        - {name: certificates, mountPath: /etc/router}
      volumes:
      - name: certificates
        secret: {secretName: router}
