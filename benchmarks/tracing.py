"""The race's live test with tracing off, and with every proposal traced to a collector on loopback.

Arguments go to the race.
"""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Collector(BaseHTTPRequestHandler):
    received = 0

    def do_POST(self):
        Collector.received += len(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


def main():
    with ThreadingHTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        shield = f"{sys.executable} -m stream_shield"
        traced = f"env OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:{collector.server_port}/v1/traces {shield}"
        contestants = [f"shield={shield}", f"shield-traced={traced}"]
        env = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")}
        race = [sys.executable, "benchmarks/race/race.py", "live", "--seconds=10", *contestants, *sys.argv[1:]]
        subprocess.run(race, env=env, check=True)
    assert Collector.received, "no span reached the collector"


if __name__ == "__main__":
    main()
