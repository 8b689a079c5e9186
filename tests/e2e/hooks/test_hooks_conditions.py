"""berm reads includeIf as git does, so it runs the hook that git would have run."""
from harness.checks import output

CONDITIONS = [
    "gitdir:~/real/", "gitdir:~/linked/", "gitdir:~/linked/team/app/.git", "gitdir:~/*/app/", "gitdir:~/*/*/app/",
    "gitdir:real/*", "gitdir:team/**/app/.git", "gitdir:~/**/.git", "gitdir:re**pp/", "gitdir:app/.git/",
    "gitdir/i:~/REAL/*/APP/", "onbranch:topic/", "onbranch:*", "onbranch:t**/", "onbranch:**/one", "onbranch:t**e",
    "hasconfig:remote.*.url:https://git.test/**", "hasconfig:remote.*.url:https://git.test/",
    "hasconfig:remote.*.url:https://*/app.git", "hasconfig:remote.*.url:*://*/*/app.git",
]


def test_each_condition_picks_the_hook_that_git_picks(user_box):
    box, home = user_box, user_box.home
    tree = box.git_init(home / "real/team/app")
    box.link(home / "linked", "real")
    box.host("git checkout -qb topic/one && git remote add origin https://git.test/team/app.git", cwd=tree, check=True)
    box.write(tree / ".git/hooks/pre-commit", "#!/bin/sh\necho usual\n", 0o755)
    box.write(home / "mine/pre-commit", "#!/bin/sh\necho conditional\n", 0o755)
    box.write(home / "mine.gitconfig", "[core]\nhooksPath = ~/mine\n")
    seen = set()
    for condition in CONDITIONS:
        box.write(home / ".gitconfig", f'[includeIf "{condition}"]\npath = mine.gitconfig\n')
        native = output(box.host("cd ~/linked/team/app && git hook run pre-commit 2>&1"))
        assert output(box.host("cd ~/linked/team/app && berm hooks run pre-commit")) == native, condition
        seen.add(native)
    assert seen == {"usual\n", "conditional\n"}
