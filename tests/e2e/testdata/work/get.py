"""Prints the status and body of URL. A second argument is sent as a bearer token and as a cookie."""
import sys

import requests

url, *token = sys.argv[1:]
headers = {"Authorization": f"Bearer {token[0]}", "Cookie": f"session={token[0]}"} if token else {}
response = requests.get(url, headers=headers, timeout=30)
print(response.status_code, response.text)
