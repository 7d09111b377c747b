{apiVersion: v1, kind: Namespace, metadata: {name: openshift-service-ca}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: service-ca}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: default, namespace: openshift-service-ca}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: service-ca, namespace: openshift-service-ca}
spec:
  selector:
    matchLabels: {app: service-ca}
  template:
    metadata:
      labels: {app: service-ca}
    spec:
      containers:
      - name: controller
        image: sandbox.test/service-ca:local
        command: [/service-ca-operator, controller, --namespace=openshift-service-ca]
        volumeMounts:
        - {name: signer, mountPath: /var/run/secrets/signing-key}
        - {name: signer, mountPath: /var/run/configmaps/signing-cabundle}
      volumes:
      - name: signer
        secret: {secretName: signer}
