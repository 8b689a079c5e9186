"""What the command sees: the workspace, private folders, toolchains and grants."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.checks import output, refused, system_file
from workstation import accounts

TOOL = "#!/bin/sh\necho tool-ran\n"


def on_path(box, *folders):
    box.env["PATH"] = ":".join([*(str(box.home / folder) for folder in folders), box.env["PATH"]])


def test_the_workspace_is_the_git_tree_at_its_real_path(box):
    box.write("top.txt", "top\n")
    box.git_init()
    inner = box.mkdir("src/deep")
    assert output(box.run("pwd; cat ../../top.txt; touch ../../new", cwd=inner)) == f"{inner}\ntop\n"
    assert (box.ws / "new").exists()


def test_without_git_the_workspace_is_the_current_folder(box):
    box.write("outer.txt", "CANARY-outer\n")
    box.denied("cat ../outer.txt", cwd=box.mkdir("inner"))


@pytest.mark.parametrize("folder", ["~", "/", "/home", "/etc", "~/.ssh"])
def test_home_and_the_system_are_never_the_default_workspace(box, folder):
    refused(box, cwd=folder.replace("~", str(box.home)), says="--workspace")


def test_a_home_is_known_whatever_home_says(user_box):
    refused(user_box, cwd=user_box.home, env={"HOME": user_box.mkdir("elsewhere")}, says="whole home")


def test_a_dotfiles_repository_does_not_make_home_the_workspace(box):
    box.host("git init -q", cwd=box.home, check=True)
    box.denied("cat ../Documents/notes.txt")


def test_home_as_the_workspace_keeps_credentials_and_berms_files_safe(box):
    flags = ("--workspace", "~")
    assert output(box.run("cat ~/Documents/notes.txt", *flags)) == "CANARY-notes\n"
    box.denied("cat ~/.ssh/* ~/.aws/* ~/.npmrc ~/.netrc ~/.config/gh/*", *flags)
    box.denied("ls ~/.local/state/berm", *flags, marker="workspaces")
    box.run("mv ~/.config ~/old; mkdir -p ~/.config/berm; echo 'read: /home' > ~/.config/berm/berm.yaml", *flags)
    assert list((box.home / ".config/berm").iterdir()) == []
    box.run("mv ~/.local/state ~/moved || mv ~/.local ~/moved", *flags)
    assert not (box.home / "moved").exists()


def test_a_locked_state_folder_is_an_error_not_a_way_in(user_box):
    user_box.run("true")
    user_box.run("chmod 0 ~/.local/state", "--write", "~/.local")
    refused(user_box, "--write", "~/.local", says="berm's state")


def test_berm_cannot_be_replaced_from_inside(box):
    berm = box.write("tools/berm", Path(shutil.which("berm")).read_bytes(), 0o755)
    before = berm.read_bytes()
    box.host([berm, "run", "sh", "-c", "rm tools/berm; echo x > tools/berm; mv tools old; touch tools/other"])
    assert berm.read_bytes() == before and (box.ws / "tools/other").exists()


def test_home_and_tmp_are_private_writable_and_gone_afterwards(box):
    with system_file(Path("/tmp/host-file"), "CANARY-tmp\n"):
        box.denied("cat /tmp/host-file")
    places = "~ /tmp /var/tmp /dev/shm $XDG_RUNTIME_DIR"
    assert output(box.run(f"for d in {places}; do echo left-behind > $d/note; cat $d/note; done")).count("left") == 5
    assert output(box.run(f"find {places} -name note")) == ""
    assert not list(box.home.rglob("note")) and not Path("/tmp/note").exists()


def test_tmp_and_home_are_on_disk(box):
    disk = output(box.host("stat -f -c %T ~"))
    assert disk != "tmpfs\n" and output(box.run("stat -f -c %T /tmp ~")) == disk * 2


def test_nothing_done_to_private_folders_reaches_the_next_run(box):
    box.write("../.cargo/bin/tool", TOOL, 0o755)
    look = ("stat -c '%n %a' ~ ~/.cargo /tmp; ls -A ~ ~/.cargo /tmp; cat ~/.gitconfig; /usr/bin/python3 -c "
            "\"import os; print(os.listxattr('/tmp'), os.stat('/tmp').st_mtime > 1e9)\"")
    first = output(box.run(look))
    output(box.run("/usr/bin/python3 -c \"import os; os.setxattr('/tmp', 'user.note', b'x')\"; touch -d @5 /tmp;"
                   "rm ~/.gitconfig; mkdir ~/.gitconfig ~/.cargo/more; chmod 0 ~/.cargo; chmod 700 /tmp; chmod 0 ~"))
    assert output(box.run(look)) == first


def test_a_hostile_tree_in_tmp_is_removed_without_following_links(box):
    build = ("import os; os.chdir('/tmp'); os.symlink(os.environ['HOME'] + '/Documents', 'out')\n"
             "for _ in range(3000): os.mkdir('d'); os.chdir('d'); os.chmod('..', 0o100)")
    assert box.run(["/usr/bin/python3", "-c", build]).stderr == ""
    assert output(box.host("find ~/.local/state -name d -o -name out -o -name '.deep*'")) == ""
    assert (box.home / "Documents/notes.txt").exists()


@pytest.mark.parametrize("bin_folder, credential", [
    (".nvm/versions/node/v20.0.0/bin", ".nvm/.npmrc"),
    (".nvm/versions/node/v20.0.0/bin", ".nvm/versions/node/v18.0.0/etc/npmrc"),
    (".pyenv/shims", ".pyenv/.pypirc"),
    (".cargo/bin", ".cargo/credentials.toml"),
    (".rustup/toolchains/stable/bin", ".rustup/credentials"),
    ("go/bin", "go/src/private/notes"),
    (".local/share/mise/shims", ".local/share/mise/.env"),
    (".local/bin", ".local/share/keyrings/login"),
    ("apps/tool-1.2/bin", "apps/tool-1.2/license.key"),
])
def test_toolchains_under_home_work_without_their_credentials(box, bin_folder, credential):
    box.write(box.home / bin_folder / "tool", TOOL, 0o755)
    box.write(box.home / credential, "//registry.test/:_authToken=CANARY-toolchain\n")
    on_path(box, bin_folder)
    assert output(box.run(["tool"])) == "tool-ran\n"
    box.denied(f"cat ~/{credential}")
    box.denied(f"touch ~/{bin_folder}/planted && echo CANARY")


def test_an_installation_on_path_comes_with_its_libraries(box):
    box.write("../apps/tool/lib/tool/main.sh", TOOL, 0o755)
    box.write("../apps/tool/bin/tool", '#!/bin/sh\nexec "$(dirname "$(realpath "$0")")/../lib/tool/main.sh"\n', 0o755)
    box.link("../.local/bin/tool", "../../apps/tool/bin/tool")
    on_path(box, ".local/bin")
    assert output(box.run(["tool"])) == "tool-ran\n"


@pytest.mark.parametrize("root", [Path("/opt/cargo"), Path("/srv/cargo")], ids=str)
def test_a_tools_home_outside_home_is_private_and_writable(box, root):
    with system_file(root / "credentials.toml", "CANARY-cargo\n"), system_file(root / "bin/tool", TOOL, 0o755):
        box.env |= {"CARGO_HOME": str(root), "PATH": f"{root}/bin:{box.env['PATH']}"}
        assert output(box.run("mkdir $CARGO_HOME/registry && tool")) == "tool-ran\n"
        assert not (root / "registry").exists()
        box.denied("cat $CARGO_HOME/credentials.toml")


def test_path_never_opens_home_or_a_credential_folder(box):
    on_path(box, ".", ".ssh", "project/..")
    box.denied("cat ~/Documents/notes.txt ~/.ssh/id_ed25519")


def test_the_workspace_cannot_steer_a_path_entry(box):
    box.link("node_modules/.bin", box.home / "Documents")
    box.link("bin/notes", box.write("../Documents/private.sh", "CANARY-script\n", 0o755))
    on_path(box, "project/node_modules/.bin", "project/bin")
    box.denied("cat ~/Documents/*")


def test_another_projects_venv_cannot_be_turned_into_a_way_in(box):
    other = box.mkdir("../other")
    output(box.run("ln -s ~/Documents .venv", cwd=other))
    box.denied("cat ~/Documents/notes.txt", env={"VIRTUAL_ENV": other / ".venv"})


def test_a_services_home_in_opt_is_not_part_of_the_system(user_box):
    with system_file(Path("/opt/runner/.credentials"), "CANARY-runner\n") as path:
        accounts.DEV.own_tree(path.parent)
        user_box.denied(f"cat {path}")
        assert "CANARY" in output(user_box.run(f"cat {path}", "--read", path.parent))


def test_readable_system_credentials_are_hidden(box):
    with system_file(Path("/etc/kubernetes/admin.conf"), "CANARY-cluster\n") as path:
        box.denied(f"cat {path}")


def test_stow_and_nix_style_links_work(box):
    (box.home / ".gitconfig").unlink()
    box.write("../dotfiles/git/.gitconfig", "[user]\n\tname = Stowed\n")
    box.link("../.gitconfig", "dotfiles/git/.gitconfig")
    box.write("../dotfiles/notes.txt", "CANARY-dotfiles\n")
    box.write("../store/abc-tool/bin/tool", TOOL, 0o755)
    box.link("../profiles/profile-1-link", box.home / "store/abc-tool")
    box.link("../profiles/profile", "profile-1-link")
    box.link("../.nix-profile", "profiles/profile")
    box.write("../dotfiles/bin/stowed", TOOL, 0o755)
    box.link("../.local/bin/stowed", "../../dotfiles/bin/stowed")
    box.link("../.local/bin/dangling", "/nowhere")
    on_path(box, ".nix-profile/bin", ".local/bin")
    assert output(box.run("git config user.name; tool; stowed")) == "Stowed\ntool-ran\ntool-ran\n"
    box.denied("cat ~/dotfiles/notes.txt")


@pytest.mark.parametrize("exists", [True, False])
def test_resolv_conf_may_be_a_link(box, exists):
    conf, target = Path("/etc/resolv.conf"), Path("/run/resolve/stub.conf")
    text = conf.read_text()
    with system_file(target, text):
        conf.unlink()
        conf.symlink_to(f"..{target}" if exists else "/run/nowhere")
        try:
            probe = "curl -s http://other.test/" if exists else "echo hello"
            assert output(box.run(probe)).startswith("hello")
        finally:
            conf.unlink()
            conf.write_text(text)


def test_home_and_the_workspace_may_be_reached_through_links(box):
    alias = Path("/srv/alias")
    alias.symlink_to(box.home)
    try:
        script = "cd $HOME/project && berm run -- sh -c 'pwd; echo ~; touch $PWD/made; git config user.name'"
        assert output(box.host(script, env={"HOME": alias})) == f"{alias}/project\n{alias}\nDev\n"
    finally:
        alias.unlink()
    assert (box.ws / "made").exists()


@pytest.mark.parametrize("home", [None, "/", "/nonexistent"])
def test_it_runs_without_a_usable_home(box, home):
    assert output(box.run("touch ~/note && echo written", env={"HOME": home})) == "written\n"


def test_stowed_credentials_stay_hidden_in_their_repository(user_box):
    user_box.write("oci/.oci/key", "CANARY-oci\n")
    user_box.link("../.oci", "project/oci/.oci")
    user_box.denied("cat oci/.oci/key")
    output(user_box.run("chmod 0 oci"))
    assert "CANARY" not in user_box.run("chmod 755 oci; cat oci/.oci/key").stdout


def test_odd_characters_in_paths(box):
    odd = box.mkdir("a b,c:d\\e'f\nü")
    data = box.write("../x:y,z =/file", "data\n").parent
    assert output(box.run(["sh", "-c", 'cat "$0/file" > copy; cat copy', data], "--read", data, cwd=odd)) == "data\n"


def test_read_shows_and_write_changes(box):
    data = box.write("../data/file", "data\n").parent
    box.denied("cat ~/data/file", marker="data\n")
    assert output(box.run("cat ~/data/file", "--read", data)) == "data\n"
    box.denied("echo more >> ~/data/file && echo CANARY", "--read", data)
    output(box.run("echo new > ~/data/file; mkdir ~/data/sub", "--write", "../data"))
    assert (data / "file").read_text() == "new\n" and (data / "sub").is_dir()


def test_single_files_can_be_granted(box):
    log = box.write("../data/log", "")
    box.write("../data/other", "CANARY-neighbour\n")
    box.denied("cat ~/data/other", "--write", log)
    output(box.run("echo line >> ~/data/log", "--write", log))
    assert log.read_text() == "line\n"


def test_grants_nest(box):
    box.write("../data/out/old", "")
    box.write("src/main.c", "")
    script = "for f in ~/data/a ~/data/out/a src/a b; do touch $f 2> /dev/null && echo yes || echo no; done"
    flags = ("--write", "~/data/out", "--read", "~/data", "--read", "src")
    assert output(box.run(script, *flags)).split() == ["no", "yes", "no", "yes"]
    box.denied("touch c && echo CANARY", "--read", ".")


def test_a_grant_with_a_mount_below_it_is_read_only_throughout(root_box):
    point = root_box.mkdir("../data/mounted")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=777,size=1m", "tmpfs", point], check=True)
    try:
        (point / "file").write_text("below\n")
        assert output(root_box.run("cat ~/data/mounted/file", "--read", "~/data")) == "below\n"
        root_box.denied("touch ~/data/mounted/new && echo CANARY", "--read", "~/data")
    finally:
        subprocess.run(["umount", point], check=True)


def test_a_wide_grant_leaves_credentials_out_unless_they_are_named(box):
    assert output(box.run("cat ~/Documents/notes.txt", "--read", "~")) == "CANARY-notes\n"
    box.denied("cat ~/.ssh/* ~/.aws/* ~/.kube/* ~/.npmrc ~/.git-credentials", "--read", "~")
    assert output(box.run("cat ~/.ssh/*", "--read", "~", "--read", "~/.ssh/id_ed25519")) == "CANARY-ssh\n"


def test_berms_state_cannot_be_granted(box):
    box.run("true")
    refused(box, "--read", "~/.local/state/berm/live", says="berm's own state")


def test_hide_covers_files_and_folders_and_leaves_them_whole(box):
    paths = [box.write("deploy/keys/prod", "CANARY-key\n"), box.write("conf/local.json", "CANARY-conf\n")]
    flags = ("--hide", "deploy/keys", "--hide", "conf/local.json")
    box.denied("cat deploy/keys/prod conf/local.json", *flags)
    box.run("rm -rf deploy conf; echo x > conf/local.json; mv deploy d; mv conf c; ln conf/local.json l", *flags)
    assert [path.read_text() for path in paths] == ["CANARY-key\n", "CANARY-conf\n"]
    assert sorted(os.listdir(box.ws)) == ["conf", "deploy"]


def test_hide_wins_over_a_grant(box):
    result = box.denied("cat ~/Documents/notes.txt", "--read", "~/Documents/notes.txt", "--hide", "~/Documents")
    assert "no effect" in result.stderr
    refused(box, "--hide", ".", says="holds the workspace")


@pytest.mark.parametrize("target", ["../Documents", "../.ssh/id_ed25519", ".env"])
def test_a_grant_does_not_follow_a_link_that_a_command_made(box, target):
    box.write(".env", "A=CANARY\n")
    box.link("dist", target)
    refused(box, "--write", "dist", says=["is a link to", str((box.ws / target).resolve())])


def test_a_link_in_the_workspace_cannot_choose_the_workspace(box):
    box.link("packages/a", box.home / "Documents")
    refused(box, "--workspace", "packages/a", says="leaves its project")
    box.git_init()
    result = box.host("cd packages/a && berm run -- cat notes.txt")
    assert (result.returncode, result.stdout) == (125, "") and "leaves its project" in result.stderr
    assert output(box.run("cat notes.txt", "--workspace", box.home / "Documents")) == "CANARY-notes\n"


def test_what_was_made_beside_the_workspace_is_named(box):
    assert box.run("touch ~/.history ~/scratch /tmp/scratch; mkdir -p ~/go/pkg/mod").stderr == ""
    assert f"{box.home}/second was made outside the workspace" in box.run("git init -q ../second").stderr
    assert not (box.home / "second").exists()
    deeper = box.mkdir(box.home / "code/app")
    assert f"{box.home}/code/app.tgz was made outside" in box.run("touch ../app.tgz", "--workspace", deeper).stderr
