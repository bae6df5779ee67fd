"""As much of the Hub's HTTP API as the real client needs to push and pull, in memory, on 127.0.0.1."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_" + "t" * 34
REPO = r"(?P<repo>[^/]+/[^/]+)"
API = rf"/api/(?P<kind>model|dataset)s/{REPO}"
SITE = rf"(?:/(?P<kind>dataset)s)?/{REPO}"


def is_large(name):
    return name.endswith((".safetensors", ".mp4", ".parquet", ".onnx"))


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Repo:
    def __init__(self, private):
        self.private, self.commits, self.refs = private, {}, {}
        self.commit({".gitattributes": b""})

    def commit(self, files):
        self.refs["main"] = sha = blob_id(repr([len(self.commits), files]).encode())
        self.commits[sha] = files
        return sha

    @property
    def files(self):
        return self.commits[self.refs["main"]]


class Hub(ThreadingHTTPServer):
    """`faults` maps a part of a path to a status, or to "drop" to close the connection."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.repos, self.large, self.faults, self.requests = (
            f"http://127.0.0.1:{self.server_port}",
            {},
            {},
            {},
            [],
        )


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, content, status=200, **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def route(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hub.requests.append((self.command, path))
        for part, fault in hub.faults.items():
            if part in path:
                return None if fault == "drop" else self.answer({"error": "No"}, fault)
        for pattern, action in ROUTES.items():
            if match := re.fullmatch(pattern, path):
                parts = match.groupdict()
                if "repo" in parts:
                    self.name = parts.pop("repo")
                    self.repo = hub.repos.get((parts.pop("kind") or "model", self.name))
                    if not self.repo or (self.repo.private and TOKEN not in self.headers.get("Authorization", "")):
                        return self.answer({"error": "Repository not found"}, 404, X_Error_Code="RepoNotFound")
                if "revision" in parts:
                    revision = parts.pop("revision") or "main"
                    self.sha = self.repo.refs.get(revision, revision)
                    if self.sha not in self.repo.commits:
                        return self.answer({}, 404, X_Error_Code="RevisionNotFound")
                    self.files = self.repo.commits[self.sha]
                return action(self, **parts)
        return self.answer({"error": f"No route for {path}"}, 404)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = route

    def create(self):
        asked = json.loads(self.body)
        kind, name = asked.get("type") or "model", f"{asked['organization']}/{asked['name']}"
        private = asked.get("private") or asked.get("visibility") == "private"
        self.server.repos.setdefault((kind, name), Repo(private))
        self.answer({"url": f"{self.server.url}{'/datasets' * (kind == 'dataset')}/{name}"})

    def info(self):
        siblings = [{"rfilename": name} for name in self.files]
        self.answer({"id": self.name, "sha": self.sha, "private": self.repo.private, "siblings": siblings})

    def entries(self, names):
        for name in names:
            content = self.files[name]
            large = {"lfs": {"oid": hashlib.sha256(content).hexdigest(), "size": len(content), "pointerSize": 130}}
            yield {
                "type": "file",
                "path": name,
                "size": len(content),
                "oid": blob_id(content),
                **(large if is_large(name) else {}),
            }

    def tree(self, folder):
        self.answer(list(self.entries(name for name in self.files if name.startswith(folder or ""))))

    def preupload(self):
        names = [file["path"] for file in json.loads(self.body)["files"]]
        known = {e["path"]: e.get("lfs", e)["oid"] for e in self.entries(self.files)}
        modes = {name: "lfs" if is_large(name) else "regular" for name in names}
        self.answer(
            {"files": [{"path": n, "uploadMode": modes[n], "shouldIgnore": False, "oid": known.get(n)} for n in names]}
        )

    def batch(self):
        objects = json.loads(self.body)["objects"]
        self.answer(
            {"objects": [o | {"actions": {"upload": {"href": f"{self.server.url}/large/{o['oid']}"}}} for o in objects]}
        )

    def store(self, oid):
        self.server.large[oid] = self.body
        self.answer({})

    def commit(self):
        files = dict(self.files)
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                files[value["path"]] = self.server.large[value["oid"]]
            elif key == "deletedFile":
                del files[value["path"]]
        sha = self.repo.commit(files)
        self.answer({"commitUrl": f"{self.server.url}/{self.name}/commit/{sha}", "commitOid": sha})

    def tag(self, name):
        if self.command == "DELETE":
            del self.repo.refs[name]
        else:
            self.repo.refs[json.loads(self.body)["tag"]] = self.repo.refs.get(name, name)
        self.answer({})

    def refs(self):
        refs = [{"name": name, "ref": name, "targetCommit": sha} for name, sha in self.repo.refs.items()]
        self.answer({"branches": refs[:1], "tags": refs[1:], "converts": []})

    def resolve(self, name):
        if name not in self.files:
            return self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=self.sha)
        return self.answer(self.files[name], ETag=f'"{blob_id(self.files[name])}"', X_Repo_Commit=self.sha)


ROUTES = {
    "/api/repos/create": Handler.create,
    "/api/validate-yaml": lambda handler: handler.answer({}),
    "/large/(?P<oid>.*)": Handler.store,
    rf"{API}(?:/revision/(?P<revision>[^/]+))?": Handler.info,
    rf"{API}/tree/(?P<revision>[^/]+)(?:/(?P<folder>.*))?": Handler.tree,
    rf"{API}/preupload/(?P<revision>[^/]+)": Handler.preupload,
    rf"{API}/commit/(?P<revision>[^/]+)": Handler.commit,
    rf"{API}/tag/(?P<name>[^/]+)": Handler.tag,
    rf"{API}/refs": Handler.refs,
    rf"{SITE}\.git/info/lfs/objects/batch": Handler.batch,
    rf"{SITE}/resolve/(?P<revision>[^/]+)/(?P<name>.*)": Handler.resolve,
}
