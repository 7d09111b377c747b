"""Opens URL as a browser whose cookies are in FILE, and prints the answer. With a third argument, it signs in as that user."""
import http.cookiejar
import os
import re
import sys
import urllib.parse

import requests

url, file, *user = sys.argv[1:]
browser = requests.Session()
browser.headers.update({"Accept": "text/html", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"})
browser.cookies = cookies = http.cookiejar.MozillaCookieJar(file)
if os.path.exists(file):
    cookies.load(ignore_discard=True)
page = browser.get(url, timeout=30, allow_redirects=bool(user))
link = re.search(r'id="next" href="([^"]*)"', page.text)
if user and link:
    page = browser.get(urllib.parse.urljoin(page.url, link[1]), timeout=30)
form = re.search(r'<form[^>]* action="([^"]*)"', page.text)
if user and form:
    fields = {"prompt": "login", "login": user[0], "password": "any"}
    page = browser.post(urllib.parse.urljoin(page.url, form[1]), data=fields, timeout=30)
cookies.save(ignore_discard=True)
print(page.status_code, page.text)
