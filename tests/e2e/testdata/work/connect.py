"""Runs a task through ray://, at the address in the argument or in RAY_ADDRESS."""
import sys

import ray

ray.init(*sys.argv[1:])
print("the answer is", ray.get(ray.remote(lambda: 6 * 7).remote()))
