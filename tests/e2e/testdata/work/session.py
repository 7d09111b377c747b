"""Runs tasks through ray:// until the session is ended, and marks its start with the file in the argument."""
import pathlib
import sys
import time

import ray

ray.init()
task = ray.remote(lambda: 1)
while ray.get(task.remote()):
    pathlib.Path(sys.argv[1]).touch()
    time.sleep(1)
