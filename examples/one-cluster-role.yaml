# Bind this Role to let someone read the dashboard of the RayCluster demo, and of no other. To run jobs, add the verb create.
# For the clusters of a RayJob or RayService, name rayjobs/dashboard or rayservices/dashboard instead.
# That right applies once the job's or service's status names the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: demo-viewer
rules:
- apiGroups: [ray.io]
  resources: [rayclusters/dashboard]
  resourceNames: [demo]
  verbs: [get]
- apiGroups: [rayguard.io] # For finding the cluster's address.
  resources: [rayaccesses]
  verbs: [get, list]
