apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: durable}
spec:
  authOptions: {mode: token}
  rayVersion: 2.54.0
  gcsFaultToleranceOptions: {redisAddress: "redis.storage.svc.cluster.local:6379"}
  headGroupSpec: {template: {spec: {containers: [{name: head, image: 'rayproject/ray:2.54.0', env: [{name: RAY_GRAFANA_HOST, value: "http://grafana.monitoring:3000"}]}]}}}
