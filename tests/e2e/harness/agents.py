"""The real agents, and one mock for their vendors' APIs and logins, under the vendors' names on the test host."""
import base64
import functools
import http.server
import json
import ssl
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from workstation import layout

ADDRESS = "203.0.113.20"
HOSTS = ["api.anthropic.com", "platform.claude.com", "claude.ai", "api.openai.com", "chatgpt.com", "auth.openai.com",
         "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com",
         "www.googleapis.com"]
PACKAGES = [layout.CHECKOUT / "build" / name / "node_modules" for name in ("agents", "sandboxes")]
TOKEN = "CANARY-made-up-login"
DONE = "Mockingbird"

Request = namedtuple("Request", "host path login body")


@functools.cache
def certificates():
    """An authority, and what it signed: rustls refuses a server whose certificate is its own authority."""
    folder = Path(tempfile.mkdtemp())
    new = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    for rest in (["-subj", "/CN=berm test", "-out", "ca.crt", "-keyout", "ca.key"],
                 ["-subj", "/CN=mock", "-out", "site.crt", "-keyout", "site.key", "-CA", "ca.crt", "-CAkey", "ca.key",
                  "-addext", "basicConstraints=CA:FALSE",
                  "-addext", "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)]):
        subprocess.run(new + rest, cwd=folder, check=True, capture_output=True)
    return folder


def install(box):
    """Puts the agents on PATH, and returns the flags that show their packages."""
    assert all(folder.is_dir() for folder in PACKAGES), "run scripts/fetch-node-tools for agents and sandboxes first"
    # The package's install script, which is not run, only links this binary into place.
    claude = next(PACKAGES[0].glob("@anthropic-ai/claude-code-linux-*"))
    box.env["PATH"] = ":".join([str(claude), *(f"{folder}/.bin" for folder in PACKAGES), box.env["PATH"]])
    authority = box.write(box.home / "certs/ca.crt", (certificates() / "ca.crt").read_text())
    box.env |= {"NODE_EXTRA_CA_CERTS": str(authority), "SSL_CERT_FILE": str(authority)}
    return [word for folder in PACKAGES for word in ("--read", str(folder))]


def events(*items, named=True):
    return "".join((f"event: {item['type']}\n" if named else "") + f"data: {json.dumps(item)}\n\n" for item in items)


def unsigned_jwt(claims):
    return ".".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")
                    for part in ({"alg": "none"}, claims, "none"))


class Vendors:
    """The model asks for each of `calls`, as (tool, arguments), and then says DONE. `requests` lists what came."""

    def __init__(self, world):
        self.calls, self.requests = [], []
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificates() / "site.crt", certificates() / "site.key")
        for host in HOSTS:
            world.add_name(host, ADDRESS)
        world.serve(ADDRESS, 443, self.talk)

    def talk(self, client):
        with self.tls.wrap_socket(client, server_side=True) as secured:
            Handler(secured, secured.getpeername(), self)

    def prompts(self):
        return [request for request in self.requests
                if request.path.endswith(("/messages", "/responses", ":streamGenerateContent")) and request.body]

    def next_call(self, body, result_mark):
        done = body.count(result_mark)
        return (f"call_{done}", *self.calls[done]) if done < len(self.calls) else (None, None, None)

    def anthropic(self, body):
        ident, tool, arguments = self.next_call(body, '"type":"tool_result"')
        calling = tool and f'"name":"{tool}"' in body
        block = ({"type": "tool_use", "id": ident, "name": tool, "input": {}} if calling
                 else {"type": "text", "text": ""})
        delta = ({"type": "input_json_delta", "partial_json": json.dumps(arguments)} if calling
                 else {"type": "text_delta", "text": DONE})
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.requests)}", "type": "message", "role": "assistant", "model": "mock",
                   "content": [], "usage": usage}
        return events({"type": "message_start", "message": message},
                      {"type": "content_block_start", "index": 0, "content_block": block},
                      {"type": "content_block_delta", "index": 0, "delta": delta},
                      {"type": "content_block_stop", "index": 0},
                      {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calling else "end_turn"},
                       "usage": usage},
                      {"type": "message_stop"})

    def openai(self, body):
        ident, tool, arguments = self.next_call(body, '_call_output","')
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": DONE}]}
        if isinstance(arguments, str):
            item = {"type": "custom_tool_call", "call_id": ident, "name": tool, "input": arguments}
        elif tool:
            item = {"type": "function_call", "call_id": ident, "name": tool, "arguments": json.dumps(arguments)}
        response = {"id": f"resp_{len(self.requests)}"}
        return events({"type": "response.created", "response": response},
                      {"type": "response.output_item.done", "item": item},
                      {"type": "response.completed", "response": response})

    def google(self, body, wrapped):
        _, tool, arguments = self.next_call(body, '"functionResponse"')
        part = {"functionCall": {"name": tool, "args": arguments}} if tool else {"text": DONE}
        reply = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        return events({"response": reply} if wrapped else reply, named=False)

    def answer(self, request):
        """A stream of events, a JSON value, or None."""
        if request.path == "/v1/messages":
            return self.anthropic(request.body)
        if request.path.endswith("/responses") and request.body:
            return self.openai(request.body)
        if request.path.endswith(":streamGenerateContent"):
            return self.google(request.body, request.host.startswith("cloudcode"))
        if request.path.endswith("/token") and "deviceauth" not in request.path:
            claims = {"email": "dev@example.test", "exp": 4102444800,
                      "https://api.openai.com/auth": {"chatgpt_account_id": "a", "chatgpt_plan_type": "plus"}}
            return {"access_token": TOKEN, "refresh_token": TOKEN, "id_token": unsigned_jwt(claims),
                    "expires_in": 86400, "token_type": "Bearer", "scope": "user:inference user:profile"}
        return {
            "/api/hello": {}, "/v1/oauth/hello": {},
            "/api/accounts/deviceauth/usercode": {"device_auth_id": "d", "user_code": "MOCK-CODE", "interval": "0"},
            "/api/accounts/deviceauth/token": {"authorization_code": "c", "code_challenge": "c", "code_verifier": "v"},
            "/backend-api/wham/accounts/check": {"accounts": [
                {"id": "a", "workspace_backend_origin": "https://chatgpt.com",
                 "account_routing_override": "NO_CONSTRAINT"}]},
            "/tokeninfo": {"expires_in": 86400, "scope": ""},
            "/oauth2/v2/userinfo": {"email": "dev@example.test"},
            "/v1internal:loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "p"},
        }.get(request.path)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode("latin-1")
        login = " ".join(self.headers.get(name, "") for name in ("Authorization", "X-Api-Key", "X-Goog-Api-Key"))
        request = Request(self.headers["Host"], self.path.partition("?")[0], login, body)
        self.server.requests.append(request)
        answer = self.server.answer(request)
        page = (answer if isinstance(answer, str) else json.dumps(answer or {})).encode()
        # 426 has Codex go on without a WebSocket.
        self.send_response(426 if self.headers.get("Upgrade") else 404 if answer is None else 200)
        self.send_header("Content-Type", "text/event-stream" if isinstance(answer, str) else "application/json")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(page)

    do_POST = do_HEAD = do_GET

    def log_message(self, *_):
        """The mock keeps its own record."""
