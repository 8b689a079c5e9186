"""Packages for tools other than npm, and a registry of fixed pages to fetch them from."""
import http.server
import io
import tarfile
import zipfile

from workstation import layout

URL = "http://registry.test"
WHEEL = "/pad-1.0-py3-none-any.whl"


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def python_index(files):
    """The pages of an index with one wheel, `pad`."""
    wheel = zipped(files | {
        "pad-1.0.dist-info/RECORD": "",
        "pad-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: pad\nVersion: 1.0\n",
        "pad-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"})
    return {"/simple/pad/": f'<!DOCTYPE html><a href="{WHEEL}">pad</a>'.encode(), WHEEL: wheel}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        pages, asked = self.server
        asked.append(self.path)
        page = pages.get(self.path, b"")
        self.send_response(200 if page else 404)
        self.send_header("Content-Length", str(len(page)))
        self.send_header("Content-Type", "text/html" if page.startswith(b"<!") else "application/octet-stream")
        self.send_header("Cache-Control", "max-age=3600")
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, *_):
        """The test keeps its own record."""


def serve_pages(world, pages):
    """Returns the list to which each request's path is added."""
    asked = []
    world.serve(layout.NAMES["registry.test"][0], 80, lambda client: Handler(client, ("", 0), (pages, asked)))
    return asked


def fetched(name):
    """The node_modules of tests/fixtures/NAME."""
    folder = layout.CHECKOUT / "build" / name / "node_modules"
    assert folder.is_dir(), f"run scripts/fetch-node-tools tests/fixtures/{name} first"
    return folder


def add_node_managers(box):
    managers = fetched("package-managers")
    box.env["PATH"] = f"{box.home}/.local/bin:{box.env['PATH']}"
    box.link(box.home / ".local/bin/pnpm", managers / "pnpm/bin/pnpm.cjs")
    box.link(box.home / ".local/bin/yarn", managers / "yarn/bin/yarn.js")
