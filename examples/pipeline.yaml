# A pipeline step that submits a job to the RayCluster demo. Apply it in that cluster's namespace.
# To run it elsewhere, write NAMESPACE/demo in the annotation, keep the RoleBinding beside the cluster,
# and give its subject the pipeline's namespace.
apiVersion: v1
kind: ServiceAccount
metadata: {name: pipeline}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: pipeline}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rayguard-dashboard-user}
subjects:
- {kind: ServiceAccount, name: pipeline}
---
apiVersion: batch/v1
kind: Job
metadata: {name: pipeline}
spec:
  template:
    metadata:
      labels: {rayguard.io/connect: "true"}
      annotations: {rayguard.io/cluster: demo}
    spec:
      serviceAccountName: pipeline
      restartPolicy: Never
      containers:
      - name: submit
        image: rayproject/ray:2.54.0-py311
        command: [ray, job, submit, --, python, -c, "import ray; ray.init(); print(ray.cluster_resources())"]
