"""Calls URL with a token until a file exists, and counts the calls that fail."""
import pathlib
import sys

import requests

end, url, token = sys.argv[1:]
calls, failures = 0, []
while not pathlib.Path(end).exists():
    try:
        requests.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=20).raise_for_status()
    except requests.RequestException as error:
        failures.append(error if error.response is None else error.response.text)
    calls += 1
    pathlib.Path("/tmp/calling").write_text("calling")
print("failures:", len(failures), "of", calls, failures[:3])
