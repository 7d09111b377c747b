"""Answers on port 9999 with the headers that it received."""
from http.server import BaseHTTPRequestHandler, HTTPServer


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.headers.as_bytes())


HTTPServer(("", 9999), Mirror).serve_forever()
