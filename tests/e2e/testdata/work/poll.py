"""Asks URL until it answers with the second argument, and counts the requests that failed on the way."""
import sys
import time

import requests

url, wanted = sys.argv[1:]
failures = []
for _ in range(1500):
    try:
        response = requests.get(url, timeout=60)
        response.raise_for_status()
        if response.text == wanted:
            break
    except requests.RequestException as error:
        failures.append(error)
    time.sleep(0.2)
print("last answer:", response.text, "failures:", len(failures), failures[:3])
