"""Asks a model until it has given the wanted answer for a while, and counts the requests that went wrong on the way."""
import sys
import time

import requests

model, wanted, caller, dashboard, editor = sys.argv[1:]
failures, answers = [], []
for _ in range(1500):
    try:
        response = requests.get(model, headers={"Authorization": f"Bearer {caller}"}, timeout=60)
        response.raise_for_status()
        answers.append(response.text)
        requests.get(dashboard, headers={"Authorization": f"Bearer {editor}"}, timeout=60).raise_for_status()
        if requests.get(model, timeout=60).status_code != 401:
            failures.append("an anonymous caller was not refused")
    except requests.RequestException as error:
        failures.append(error)
    if answers[-20:] == [wanted] * 20:
        break
    time.sleep(0.2)
print("last answer:", answers[-1], "failures:", len(failures), "of", len(answers), failures[:3])
