"""A tool that answers before it has read its request, and that redirects. With a URL and a token, it is that tool's caller."""
import http.server
import sys
from collections.abc import Iterator

import requests

VICTIM = "/clusters/other/victim/api/jobs/x/stop"


class Tool(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200 if self.path == VICTIM else 307)
        self.send_header("Location", VICTIM)
        self.end_headers()
        self.wfile.write(b"the redirect stayed with the tool")

    def do_POST(self) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.flush()
        received = 0
        while size := int(self.rfile.readline(), 16):
            received += len(self.rfile.read(size + 2)) - 2
        self.rfile.readline()
        self.wfile.write(f"received {received}".encode())


def pieces() -> Iterator[bytes]:
    for _ in range(1000):
        yield b"x" * 1000


if len(sys.argv) == 1:
    http.server.ThreadingHTTPServer(("", 7000), Tool).serve_forever()
url, token, ca = sys.argv[1:]
headers = {"Authorization": f"Bearer {token}"}
print(requests.post(url, data=pieces(), headers=headers, verify=ca).text, end=", ")
print(requests.get(url, headers=headers, verify=ca).text)
