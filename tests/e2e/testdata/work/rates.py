"""Prints the rate of empty tasks, and the MiB a second of 20 MiB objects that a worker makes and this node fetches."""
import time

import ray

OBJECT_MIB, OBJECTS, TASKS = 20, 20, 3000


@ray.remote(num_cpus=1)
def nothing() -> None:
    pass


@ray.remote(num_cpus=1)
def large() -> bytes:
    return bytes(OBJECT_MIB << 20)


ray.init(address="auto", logging_level="ERROR")
ray.get([nothing.remote() for _ in range(200)] + [large.remote()])
started = time.perf_counter()
ray.get([nothing.remote() for _ in range(TASKS)])
tasks = TASKS / (time.perf_counter() - started)
started = time.perf_counter()
for _ in range(OBJECTS):
    ray.get(large.remote())
print("rates:", tasks, OBJECT_MIB * OBJECTS / (time.perf_counter() - started), flush=True)
