--- # *v1.Ingress
metadata:
  annotations:
    nginx.ingress.kubernetes.io/ssl-passthrough: "true"
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: rayclient-demo
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  ingressClassName: nginx
  rules:
  - host: rayclient-demo-team-a-dfqog7hjve5b.ray.rayguard.test
    http:
      paths:
      - backend:
          service:
            name: demo-proxy-dfqog7hjve5b
            port:
              number: 10001
        path: /
        pathType: Prefix
status:
  loadBalancer: {}
--- # *v1.Ingress
metadata:
  annotations:
    nginx.ingress.kubernetes.io/backend-protocol: HTTPS
    nginx.ingress.kubernetes.io/force-ssl-redirect: "true"
    nginx.ingress.kubernetes.io/proxy-body-size: "0"
    nginx.ingress.kubernetes.io/proxy-buffer-size: 32k
    nginx.ingress.kubernetes.io/proxy-busy-buffers-size: 64k
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-request-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-send-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-ssl-name: demo-proxy-dfqog7hjve5b.team-a.svc
    nginx.ingress.kubernetes.io/proxy-ssl-secret: team-a/demo-proxy-dfqog7hjve5b
    nginx.ingress.kubernetes.io/proxy-ssl-server-name: "on"
    nginx.ingress.kubernetes.io/proxy-ssl-verify: "on"
    route.openshift.io/termination: reencrypt
  labels:
    app.kubernetes.io/managed-by: rayguard
    ray.openshift.ai/cluster-name: demo
    ray.openshift.ai/cluster-namespace: team-a
  name: ray-dashboard-demo
  namespace: team-a
  ownerReferences:
  - apiVersion: ray.io/v1
    controller: true
    kind: RayCluster
    name: demo
    uid: ""
spec:
  ingressClassName: nginx
  rules:
  - host: ray-dashboard-demo-team-a-dfqog7hjve5b.ray.rayguard.test
    http:
      paths:
      - backend:
          service:
            name: demo-proxy-dfqog7hjve5b
            port:
              number: 443
        path: /
        pathType: Prefix
  tls:
  - hosts:
    - ray-dashboard-demo-team-a-dfqog7hjve5b.ray.rayguard.test
status:
  loadBalancer: {}
