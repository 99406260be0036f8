"""A stand-in for the Hub on 127.0.0.1, with the routes that `huggingface_hub` calls to push and to load a model."""

import base64
import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TOKEN = "hf_stand_in_token"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.private = {}  # by repository
        self.revisions = {}  # (repository, branch or commit) -> {path: content}
        self.commits = []  # (repository, branch, {path: content}), of what each push sent
        self.blobs = {}
        self.requests = 0

    def files(self, repo, revision="main"):
        return self.revisions[repo, revision]

    def put(self, repo, branch, files):
        self.revisions[repo, branch] = self.revisions[repo, commit_id(files)] = files


def commit_id(files):
    return hashlib.sha1(repr(sorted((path, digest(content)) for path, content in files.items())).encode()).hexdigest()


def digest(content):
    return hashlib.sha1(content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def answer(self, body, status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def route(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        hub.requests += 1
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        allowed = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if path == "/api/validate-yaml":
            return self.answer({})
        if path.startswith("/blobs/"):
            hub.blobs[path.removeprefix("/blobs/")] = body
            return self.answer({})
        if self.command == "POST" and not allowed:
            return self.answer({"error": "Invalid token"}, 401)
        if path == "/api/repos/create":
            request = json.loads(body)
            repo = f"{request.get('organization') or 'me'}/{request['name']}"
            if repo not in hub.private:
                hub.private[repo] = bool(request.get("private")) or request.get("visibility") == "private"
                hub.put(repo, "main", {})
            return self.answer({"url": f"{hub.url}/{repo}"})
        if path.endswith("/info/lfs/objects/batch"):
            objects = json.loads(body)["objects"]
            uploads = [item | {"actions": {"upload": {"href": f"{hub.url}/blobs/{item['oid']}"}}} for item in objects]
            return self.answer({"objects": uploads})
        match = re.fullmatch(r"(?:/api/models)?/([^/]+/[^/]+)(?:/([^/]+)(?:/([^/]+))?/?(.*))?", path)
        if not match or match[1] not in hub.private or (hub.private[match[1]] and not allowed):
            return self.answer({}, 404, X_Error_Code="RepoNotFound")
        repo, action, revision, rest = match[1], match[2], match[3] or "main", match[4]
        if action == "branch" and (repo, revision) not in hub.revisions:
            hub.put(repo, revision, hub.files(repo))
        if (repo, revision) not in hub.revisions:
            return self.answer({}, 404, X_Error_Code="RevisionNotFound")
        if self.command == "POST":
            return self.answer(self.write(repo, action, revision, body))
        return self.read(repo, action, hub.files(repo, revision), rest)

    do_GET = do_HEAD = do_POST = do_PUT = route

    def write(self, repo, action, branch, body):
        hub = self.server
        if action == "preupload":
            modes = {item["path"]: item["path"].endswith(".safetensors") for item in json.loads(body)["files"]}
            files = [{"path": path, "uploadMode": "lfs" if lfs else "regular"} for path, lfs in modes.items()]
            return {"files": [item | {"shouldIgnore": False} for item in files]}
        if action == "commit":
            items = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] != "header"]
            sent = {i["path"]: hub.blobs[i["oid"]] if "oid" in i else base64.b64decode(i["content"]) for i in items}
            hub.commits.append((repo, branch, sent))
            hub.put(repo, branch, hub.files(repo, branch) | sent)
        commit = commit_id(hub.files(repo, branch))
        return {"commitUrl": f"{hub.url}/{repo}/commit/{commit}", "commitOid": commit}

    def read(self, repo, action, files, path):
        commit = commit_id(files)
        if action == "resolve" and path in files:
            return self.answer(files[path], ETag=f'"{digest(files[path])}"', X_Repo_Commit=commit)
        if action in (None, "revision"):
            return self.answer({"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]})
        if action == "tree" and (names := [name for name in files if name.startswith(path)]):
            return self.answer(
                [{"type": "file", "path": name, "size": len(files[name]), "oid": digest(files[name])} for name in names]
            )
        return self.answer({}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=commit)
