# Our team's cluster, saved after the CodeFlare operator had been at it.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  annotations:
    ray.openshift.ai/version: UNKNOWN
  finalizers:
  - ray.openshift.ai/oauth-finalizer
  name: demo
spec:
  rayVersion: 2.54.0   # Keep in step with the image.
  fromTheFuture: {größe: 1.10}

  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        containers:
        - env:
          - name: MY_POD_IP
            valueFrom:
              fieldRef:
                fieldPath: status.podIP
          - name: RAY_USE_TLS
            value: "1"
          - name: RAY_TLS_SERVER_CERT
            value: /home/ray/workspace/tls/server.crt
          - name: RAY_TLS_SERVER_KEY
            value: /home/ray/workspace/tls/server.key
          - name: RAY_TLS_CA_CERT
            value: /home/ray/workspace/tls/ca.crt
          image: rayproject/ray:2.54.0
          name: ray
          volumeMounts:
          - mountPath: /home/ray/workspace/ca
            name: ca-vol
          # Ours.
          - mountPath: /scratch
            name: scratch
          - mountPath: /home/ray/workspace/tls
            name: server-cert
        - image: oauth-proxy
          name: oauth-proxy
          volumeMounts:
          - mountPath: /etc/tls/private
            name: proxy-tls-secret
        initContainers:
        - command:
          - sh
          - -c
          - |
            # In place of openssl: the CA's own pair serves as the pod's.
            cd /home/ray/workspace

            cp ca/ca.crt tls/ca.crt && cp ca/ca.crt tls/server.crt && cp ca/ca.key tls/server.key
          image: ubi
          name: create-cert
          volumeMounts:
          - {mountPath: /home/ray/workspace/ca, name: ca-vol}
          - {mountPath: /home/ray/workspace/tls, name: server-cert}
        serviceAccountName: demo-oauth-proxy-938674ab
        volumes:
        - name: proxy-tls-secret
          secret:
            secretName: demo-proxy-tls-secret-33ec0599
        - name: ca-vol
          secret:
            secretName: demo-ca-secret-745cd1cd
        - emptyDir: {}
          name: server-cert
        - emptyDir: {}
          name: scratch

  # The workers use the pod's address themselves.
  workerGroupSpecs:
    - groupName: workers
      rayStartParams:
        node-ip-address: $MY_POD_IP
      template:
        spec:
          containers:
            - name: ray
              image: rayproject/ray:2.54.0
              env:
                - name: MY_POD_IP
                  valueFrom: {fieldRef: {fieldPath: status.podIP}}
                - {name: RAY_USE_TLS, value: "1"}
                - {name: RAY_TLS_CA_CERT, value: /home/ray/workspace/tls/ca.crt}
              volumeMounts:
                - {mountPath: /home/ray/workspace/ca, name: ca-vol}
          initContainers:
            - name: create-cert
              image: ubi
              volumeMounts:
                - {mountPath: /home/ray/workspace/ca, name: ca-vol}
          volumes:
            - name: ca-vol
              secret: {secretName: demo-ca-secret-745cd1cd}
---
# Not a RayCluster, though it has CodeFlare's annotation.
apiVersion: v1
kind: ConfigMap
metadata:
  name: notes
  annotations:
    ray.openshift.ai/version: mine
