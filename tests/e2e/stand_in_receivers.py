"""Stand-ins, on loopback, for Azure Data Explorer and for a Slack webhook.

Each enforces the rules that its service documents. Neither has been compared with the real thing.
"""

import datetime
import gzip
import http.server
import json
import re
import threading
import urllib.parse

from harness import ROOT


class Receiver:
    """Records each POST, and answers 200, or `fault` while that is set: (status, headers, body)."""

    def __init__(self, tls=None):
        self.requests, self.fault = [], None
        owner = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self):
                self.body = self.rfile.read(int(self.headers["Content-Length"]))
                status, headers, body = owner.fault or owner.judge(self)
                owner.requests.append((self.path, self.headers))
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(body)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def judge(self, request):
        try:
            return self.take(request) or (200, {}, "ok")
        except (AssertionError, KeyError, ValueError, OSError) as error:
            return 400, {}, repr(error)

    def take(self, request):
        pass


class Slack(Receiver):
    def __init__(self):
        self.messages = []
        super().__init__()

    def take(self, request):
        assert request.headers["Content-Type"] == "application/json"
        message = json.loads(request.body.decode())
        assert 0 < len(message["text"]) <= 4000
        self.messages.append(message)


class KustoTable:
    """The table and the mapping that deploy/kusto defines."""

    TYPES = {"string": str, "bool": bool, "datetime": str, "dynamic": (dict, list, type(None))}

    def __init__(self):
        script = (ROOT / "deploy/kusto/vitals.kql").read_text()
        self.name = re.search(r"\.create-merge table (\w+)", script)[1]
        self.columns = dict(re.findall(r"\['(\w+)'\]: (\w+)", script))
        self.mapping_name, mapping = re.search(
            r"ingestion json mapping '(\w+)' ```(.*)```", script, re.DOTALL).groups()
        self.paths = {item["Column"]: item["Properties"]["Path"] for item in json.loads(mapping)}
        assert f".alter table {self.name} policy streamingingestion enable" in script

    def row(self, line):
        """Fails on whatever the service would leave empty, cut short or drop."""
        record = json.loads(line, parse_constant=int)
        row = {column: record.pop(self.paths[column].removeprefix("$.")) for column in self.columns}
        assert not record, record
        for column, kind in self.columns.items():
            assert isinstance(row[column], self.TYPES[kind]), column
            assert len(json.dumps(row[column], ensure_ascii=False).encode()) <= 1e6, column
            if kind == "datetime":
                datetime.datetime.fromisoformat(row[column])
        return row


class Kusto(Receiver):
    def __init__(self, database, token):
        self.table, self.database, self.token, self.rows = KustoTable(), database, token, []
        super().__init__()

    def take(self, request):
        if request.headers["Authorization"] != f"Bearer {self.token}":
            return 401, {}, f"not valid: {request.headers['Authorization']}"
        url = urllib.parse.urlsplit(request.path)
        if urllib.parse.unquote(url.path) != f"/v1/rest/ingest/{self.database}/{self.table.name}":
            return 404, {}, "EntityNotFound"
        assert dict(urllib.parse.parse_qsl(url.query)) == {
            "streamFormat": "MultiJSON", "mappingName": self.table.mapping_name}
        zipped = request.headers["Content-Encoding"] == "gzip"
        body = gzip.decompress(request.body) if zipped else request.body
        if len(body) > 4e6:
            return 413, {}, "too large"
        # With MultiJSON, one bad row discards them all.
        self.rows += [self.table.row(line) for line in body.decode().split("\n") if line]
