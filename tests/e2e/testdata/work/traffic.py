"""Calls URL with a token, on new connections, until the file STOP exists. Then it prints how many calls failed."""
import os
import sys
import time

import requests

url, token, stop = sys.argv[1:]
calls, failures = 0, []
while not os.path.exists(stop):
    calls += 1
    try:
        requests.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60).raise_for_status()
    except requests.RequestException as error:
        failures.append(f"{time.strftime('%T')} {error}: {getattr(error.response, 'text', '')[:200]}")
    time.sleep(0.1)
print("failures:", len(failures), "of", calls, failures[:5])
