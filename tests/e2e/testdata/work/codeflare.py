"""Uses the cluster demo, in the namespace that the argument names, only through the CodeFlare SDK."""
import sys
import time

import ray
from codeflare_sdk import Cluster, ClusterConfiguration, generate_cert

namespace = sys.argv[1]
# The SDK's get_cluster fails where the API of AppWrappers is absent.
cluster = Cluster(ClusterConfiguration(name="demo", namespace=namespace))
cluster.wait_ready(timeout=120)

job = cluster.job_client.submit_job(entrypoint="echo from the SDK")
while not cluster.job_client.get_job_status(job).is_terminal():
    time.sleep(0.2)
print(cluster.job_client.get_job_status(job), cluster.job_client.get_job_logs(job))

generate_cert.generate_tls_cert("demo", namespace)
generate_cert.export_env("demo", namespace)
ray.init(cluster.local_client_url() + ":443")
print("the answer is", ray.get(ray.remote(lambda: 6 * 7).remote()))
