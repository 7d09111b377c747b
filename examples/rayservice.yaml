# An ordinary RayService. Pods of its namespace can call it at http://hello-serve-svc:8000, and its dashboard needs
# sign-in: kubectl rayguard dashboard rayservice/hello
# To put the model behind sign-in too, see docs/how-to/publish.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  hello.py: |
    from ray import serve

    @serve.deployment
    def hello(request):
        return "hello"

    app = hello.bind()
---
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: hello
spec:
  serveConfigV2: |
    applications:
    - name: hello
      import_path: hello:app
  rayClusterConfig:
    rayVersion: 2.54.0
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          containers:
          - name: ray-head
            image: rayproject/ray:2.54.0
            env:
            - {name: PYTHONPATH, value: /app}
            ports:
            - {name: gcs-server, containerPort: 6379}
            - {name: dashboard, containerPort: 8265}
            - {name: client, containerPort: 10001}
            - {name: serve, containerPort: 8000}
            resources:
              requests: {cpu: 250m, memory: 4Gi}
              limits: {cpu: "1", memory: 4Gi}
            volumeMounts:
            - {name: app, mountPath: /app}
          volumes:
          - name: app
            configMap: {name: hello}
