"""The recipe of docs/hooks.md, with a real clangd."""
import json
import subprocess

from workstation import layout


class Editor:
    def __init__(self, box, program):
        self.server = box.spawn([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
                                env={"PATH": f"{box.home}/bin:{box.env['PATH']}"})
        self.ask("initialize", processId=None, rootUri=box.ws.as_uri(), capabilities={})
        self.send(method="initialized", params={})

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self, wanted):
        while True:
            name, size = self.server.stdout.readline().split()
            assert (name, self.server.stdout.readline()) == (b"Content-Length:", b"\r\n")
            message = json.loads(self.server.stdout.read(int(size)))
            if wanted(message):
                return message

    def ask(self, method, **params):
        self.send(id=method, method=method, params=params)
        return self.receive(lambda message: message.get("id") == method)["result"]

    def open(self, path):
        """Returns the file's errors."""
        document = {"uri": path.as_uri(), "languageId": "c", "version": 1, "text": path.read_text()}
        self.send(method="textDocument/didOpen", params={"textDocument": document})
        published = self.receive(lambda message: message.get("params", {}).get("uri") == path.as_uri())
        return [problem["message"] for problem in published["params"]["diagnostics"]]

    def quit(self):
        self.ask("shutdown")
        self.send(method="exit")
        return self.server.wait(timeout=60)


def test_clangd_works_over_stdio_and_sees_only_the_workspace(user_box):
    box = user_box
    box.link(box.home / "bin/berm", layout.BERM)
    script = (layout.CHECKOUT / "examples/clangd-in-berm").read_text()
    wrapper = box.write(box.home / "bin/clangd-in-berm", script, 0o755)
    private = box.write(box.home / "private.h", "#error CANARY\n")
    peek = box.write("peek.c", f'#include "{private}"\n')
    plain = Editor(box, "clangd")
    assert "CANARY" in str(plain.open(peek))
    plain.quit()

    editor = Editor(box, wrapper)
    assert editor.open(peek) == [f"'{private}' file not found"]
    # Saved on the host while the server runs.
    header = box.write("shop.h", "int total(void);\n")
    main = box.write("main.c", '#include <stdio.h>\n#include "shop.h"\nint main(void) { return total() + typo; }\n')
    assert editor.open(main) == ["Use of undeclared identifier 'typo'"]
    found = editor.ask("textDocument/definition", textDocument={"uri": main.as_uri()},
                       position={"line": 2, "character": 25})
    assert [place["uri"] for place in found] == [header.as_uri()]
    assert editor.quit() == 0
