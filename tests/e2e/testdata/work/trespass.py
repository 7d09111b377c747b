"""Tries each way to run code on the Ray head at HOST without a token, with the certificate in the environment. It prints each answer."""
import os
import pathlib
import sys

import grpc
import requests

host, runtime_env_agent = sys.argv[1:]
job = {"entrypoint": "touch /tmp/trespassed"}
for name, url in {
    "dashboard": f"http://{host}:8265/api/jobs/",
    "agent": f"http://{host}:52365/api/job_agent/jobs/",
    "runtime-env-agent": f"http://{host}:{runtime_env_agent}/get_or_create_runtime_env",
}.items():
    print(name, requests.post(url, json=job, timeout=30).status_code)

files = (pathlib.Path(os.environ[f"RAY_TLS_{name}"]).read_bytes() for name in ("CA_CERT", "SERVER_KEY", "SERVER_CERT"))
credentials = grpc.ssl_channel_credentials(*files)
for name, port, method in (
    ("client", 10001, "/ray.rpc.RayletDriver/ClusterInfo"),
    ("gcs", 6379, "/ray.rpc.NodeInfoGcsService/GetClusterId"),
):
    try:
        grpc.secure_channel(f"{host}:{port}", credentials).unary_unary(method)(b"", timeout=30)
        print(name, "OK")
    except grpc.RpcError as error:
        print(name, error.code().name)
