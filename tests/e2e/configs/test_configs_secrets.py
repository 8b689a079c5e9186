"""Configs in home and /etc reach their tools, without their tokens unless those are granted."""
from pathlib import Path

import pytest

GITCONFIG = """\
[user]
\tname = Linked Dev
[include]
\tpath = .gitconfig.local
[core]
\texcludesFile = ~/.gitignore_global
[url "https://dev:CANARY-rewrite@forge.test/"]
\tinsteadOf = forge:
"""


def test_npm_reads_its_settings_but_not_its_token(box):
    result = box.denied("npm config get registry; cat ~/.npmrc")
    assert result.stdout.splitlines() == [
        "http://registry.test/", "registry=http://registry.test/", "# //registry.test/:_authToken=${NPM_TOKEN}"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_token_stays_out_however_the_file_was_saved(user_box, encoding):
    user_box.write(user_box.home / ".npmrc", "  //registry.test/:_authToken = CANARY \r\n".encode(encoding))
    assert "${NPM_TOKEN}" in user_box.denied("tr -d '\\0' <~/.npmrc").stdout


def test_a_grant_reaches_the_registry_and_nothing_is_sent_without_it(user_box, world):
    heard = []

    def talk(client):
        heard.append(client.recv(65536).decode())
        client.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\n{}")

    def authorizations(*flags, **options):
        heard.clear()
        user_box.run("npm ping --no-update-notifier", *flags, check=True, **options)
        assert heard
        return {line for request in heard for line in request.splitlines() if line.lower().startswith("authorization")}

    world.serve("203.0.113.10", 80, talk)
    assert authorizations() == set()
    assert authorizations("--secret", "NPM_TOKEN") == {"authorization: Bearer CANARY-npm"}
    assert authorizations("--secret", "NPM_TOKEN", env={"NPM_TOKEN": "from-env"}) == {"authorization: Bearer from-env"}


def test_a_workspace_cannot_take_the_name_of_homes_token(user_box):
    user_box.write(".npmrc", "//other.test/:_authToken=CANARY-workspace\n")
    result = user_box.run("cat .npmrc ~/.npmrc", "--secret", "NPM_TOKEN")
    assert "# //other.test/:_authToken=${NPM_TOKEN_2}" in result.stdout
    assert "\n//registry.test/:_authToken=${NPM_TOKEN}" in result.stdout


def test_linked_git_config_and_its_includes_work_without_their_tokens(box):
    box.write(box.home / "dotfiles/gitconfig", GITCONFIG)
    (box.home / ".gitconfig").unlink()
    box.link(box.home / ".gitconfig", "dotfiles/gitconfig")
    box.write(box.home / ".gitconfig.local", "[user]\n\temail = a@b.test\n[github]\n\ttoken = CANARY-include\n")
    box.write(box.home / ".gitignore_global", "*.swp\n")
    box.git_init()
    listed = box.denied("git config --list && git check-ignore a.swp").stdout.splitlines()
    assert {"user.name=Linked Dev", "user.email=a@b.test", "url.https://forge.test/.insteadof=forge:",
            "a.swp"} <= set(listed)


def test_a_checkouts_header_is_removed_and_comes_back_with_the_grant(user_box):
    user_box.git_init()
    key = "http.https://forge.test/.extraheader"
    user_box.host(["git", "config", key, "AUTHORIZATION: basic CANARY-checkout"], check=True)
    assert "core.bare=false" in user_box.denied("git config --list").stdout
    granted = user_box.run(f"git config {key} | grep -c CANARY-checkout", "--secret", "GIT_TOKEN")
    assert granted.stdout == "1\n"


def test_a_system_config_loses_its_token(box):
    config = Path("/etc/pip.conf")
    before = config.read_bytes() if config.exists() else None
    config.write_text("[global]\nindex-url = https://dev:CANARY-pip@registry.test/simple\n")
    try:
        assert "\nindex-url = https://registry.test/simple" in box.denied(["cat", config]).stdout
    finally:
        config.unlink() if before is None else config.write_bytes(before)


def test_shell_start_up_files_stay_out(user_box):
    user_box.write(user_box.home / ".bashrc", "export ANYTHING=CANARY\n")
    user_box.denied("cat ~/.bashrc")
