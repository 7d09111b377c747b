"""Runs a task wherever a CPU is. With a path as argument, it then waits until that file exists."""
import os
import socket
import sys
import time

import ray


@ray.remote(num_cpus=1)
def host():
    return socket.gethostname()


print("the task ran on", ray.get(host.remote()), flush=True)
while len(sys.argv) > 1 and not os.path.exists(sys.argv[1]):
    time.sleep(0.2)
print("the job is done", flush=True)
