/* What git needs beyond the workspace, and the tokens in its config files. */
#include <errno.h>
#include <fnmatch.h>

#include "base/diag.h"
#include "base/fs.h"
#include "plan/steps.h"

enum {
    FOLDERS_MAX = 512,
    WORKTREES_MAX = 256,
    POINTERS_MAX = 64 << 10
};

/* Large, and never above a submodule's git folder. */
static const char *const bulk_folders[] = {"objects", "refs", "logs",    "hooks",
                                           "info",    "lfs",  "rr-cache"};

struct git_repo plan_repo_at(const struct plan *plan, const char *work_tree) {
    struct git_repo repo = git_repo_at(work_tree, plan->workspace);
    const struct view_entry *entry = repo.claimed ? view_at(&plan->view, repo.claimed) : NULL;
    if (entry_is_host(entry) && entry->origin == FROM_GRANT) { /* the user vouches for it */
        repo.git_dir = repo.claimed_git_dir;
        repo.common_dir = repo.claimed;
        repo.claimed = NULL;
    }
    return repo;
}

/* `git worktree prune`, which gc runs, would take the user's other worktrees for deleted. */
static void stand_in_for_worktrees(struct plan *plan, const char *common_dir) {
    const char *folder = path_join(common_dir, "worktrees");
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, folder);
    unsigned listed = 0;
    for (struct dirent *entry; dir && listed++ < WORKTREES_MAX && (entry = dir_next(dir));) {
        const char *git_dir = path_join(folder, entry->d_name);
        const char *tree = git_work_tree_for(git_dir);
        const char *path = tree ? path_join(tree, ".git") : NULL;
        if (!path || view_shows_host(&plan->view, path))
            continue;
        const char *content = str_fmt("gitdir: %s\n", git_dir);
        view_add(&plan->view, (struct view_entry){.kind = ENTRY_FILE,
                                                  .origin = FROM_WORKSPACE,
                                                  .path = path,
                                                  .why = "keeps git from pruning this worktree",
                                                  .content = content,
                                                  .size = strlen(content),
                                                  .mode = 0644});
    }
}

/* The repository names these, so they are never shown unasked. */
static void note_borrowed_objects(struct plan *plan, const char *common_dir) {
    AUTO_BUF struct buf text = {0};
    const char *objects = path_join(common_dir, "objects");
    if (read_file_no_links(AT_FDCWD, path_join(objects, "info/alternates"), POINTERS_MAX, &text) <
        0)
        return;
    strings lines = str_split(buf_str(&text), '\n');
    VEC_EACH (line, &lines) {
        const char *real = NULL;
        if (path_resolve(path_join(objects, *line), &real, NULL) < 0 ||
            !str_eq(path_name(real), "objects") || view_shows_host(&plan->view, real))
            continue;
        VEC_PUSH(&plan->notices,
                 str_fmt("git may fail inside: this repository borrows objects from "
                         "outside the workspace\nto show them: --read %s",
                         shown(str_shell_word(real))));
        return;
    }
}

void plan_git(struct plan *plan) {
    struct git_repo repo = plan_repo_at(plan, plan->workspace);
    if (repo.claimed && !path_within(repo.claimed, plan->workspace))
        VEC_PUSH(
            &plan->notices,
            str_fmt("left out %s: .git points there, and berm cannot tell that it belongs here\n"
                    "if it is this project's git folder: --write %s",
                    shown(repo.claimed), shown(str_shell_word(repo.claimed))));
    if (repo.common_dir) {
        /* A linked worktree or a submodule keeps its git folder outside the workspace. */
        const struct view_entry *around = view_at(&plan->view, repo.common_dir);
        plan->git_dir = repo.git_dir;
        plan->common_dir = repo.common_dir;
        if (!path_within(repo.common_dir, plan->workspace) &&
            (!entry_is_host(around) || around->kind == ENTRY_WRITE))
            (void)view_add_host(&plan->view, ENTRY_WRITE, FROM_WORKSPACE, repo.common_dir,
                                "the workspace's git folder");
        stand_in_for_worktrees(plan, repo.common_dir);
        note_borrowed_objects(plan, repo.common_dir);
    }
    /* Without its own .git, the next run here would get the enclosing repository as well. */
    if (str_eq(plan->project, plan->workspace) && git_work_tree_of(path_parent(plan->workspace)))
        view_pin(&plan->view, path_join(plan->workspace, ".git"));
    if (!view_shows_host(&plan->view, plan->project))
        VEC_PUSH(&plan->remarks,
                 str_fmt("git does not work inside, since the repository is larger than the "
                         "workspace\nto show all of it: --read %s",
                         shown(str_shell_word(plan->project))));
}

/* Only the plain cases: a wrong "no" costs no more than one needless mount. */
static bool is_plainly_ignored(const char *folder, const char *path) {
    AUTO_BUF struct buf text = {0};
    if (read_file_no_links(AT_FDCWD, path_join(folder, ".gitignore"), POINTERS_MAX, &text) < 0)
        return false;
    bool ignored = false;
    char *rest = text.data;
    for (const char *line; (line = strsep(&rest, "\r\n"));) {
        const char *pattern = line + (*line == '!');
        const char *subject = strchr(pattern, '/') ? path_below(path, folder) : path_name(path);
        if (fnmatch(pattern + (*pattern == '/'), subject, FNM_PATHNAME) == 0)
            ignored = *line != '!';
    }
    return ignored;
}

/* Once an empty .env is committed, a checkout on the host would put it in place of the real one. */
void keep_out_of_commits(struct plan *plan, const struct git_repo *repo, const char *path) {
    if (!repo->common_dir || strchr(path, '\n') || is_plainly_ignored(repo->work_tree, path) ||
        is_plainly_ignored(path_parent(path), path))
        return;
    const char *exclude = path_join(repo->common_dir, "info/exclude");
    struct view_entry *copy = (struct view_entry *)view_at(&plan->view, exclude);
    AUTO_BUF struct buf text = {0};
    if (copy && copy->kind == ENTRY_FILE)
        buf_add(&text, copy->content, copy->size);
    else if (!copy || copy->kind != ENTRY_WRITE ||
             read_file_no_links(AT_FDCWD, exclude, POINTERS_MAX, &text) < 0)
        return;
    buf_add_str(&text, "\n/");
    for (const char *at = path_below(path, repo->work_tree); *at; at++)
        buf_printf(&text, "%s%c", strchr("\\*?[ ", *at) ? "\\" : "", *at);
    if (text.size > POINTERS_MAX / 8 && copy->kind == ENTRY_FILE)
        return; /* each addition keeps a copy */
    struct view_entry entry = {.kind = ENTRY_FILE,
                               .origin = FROM_SECRET,
                               .path = exclude,
                               .why = "keeps stand-ins for secrets out of commits",
                               .content = str_fmt("%s\n", text.data),
                               .mode = 0644};
    entry.size = strlen(entry.content);
    if (copy->kind == ENTRY_FILE)
        *copy = entry;
    else
        view_add(&plan->view, entry);
}

static bool is_bulk(const char *name) {
    ARRAY_EACH (row, bulk_folders)
        if (str_eq(*row, name))
            return true;
    return false;
}

/* Besides its own config, a git folder may hold files that the config includes or stores logins in.
 */
static bool protect_file(struct plan *plan, const char *folder, const char *name) {
    bool is_config = strstr(name, "config") && !str_ends(name, ".lock");
    if ((!is_config && !strstr(name, "credentials")) || is_settled(plan, path_join(folder, name)))
        return false;
    if (!is_config)
        view_hide(&plan->view, FROM_SECRET, path_join(folder, name), "git logins");
    return is_config &&
           redact_in_view(plan, FROM_SECRET, path_join(folder, name), path_join(folder, "config"));
}

/* Redacts the config files in one folder, and queues its subfolders. */
static bool redact_level(struct plan *plan, const char *folder, bool is_top, strings *queue) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, folder);
    if (!dir && errno == EACCES && !is_settled(plan, folder))
        view_hide(&plan->view, FROM_SECRET, folder, "could not be checked for secrets");
    strings names = {0};
    bool is_git_dir = false;
    bool redacted = false;
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        const char *name = entry->d_name;
        is_git_dir = is_git_dir || str_eq(name, "HEAD");
        if (entry->d_type == DT_DIR && names.count <= FOLDERS_MAX &&
            (!is_top || str_eq(name, "modules") || str_eq(name, "worktrees")))
            VEC_PUSH(&names, str_dup(name));
        else if (entry->d_type == DT_REG)
            redacted |= protect_file(plan, folder, name);
    }
    if (queue->count + names.count > FOLDERS_MAX) {
        view_hide(&plan->view, FROM_SECRET, folder, "has too many folders to check for secrets");
        return redacted;
    }
    VEC_EACH (name, &names)
        if (!is_git_dir || !is_bulk(*name))
            VEC_PUSH(queue, path_join(folder, *name));
    return redacted;
}

bool redact_git_folder(struct plan *plan, const char *git_dir) {
    strings queue = {0};
    bool redacted = false;
    VEC_PUSH(&queue, git_dir);
    for (size_t next = 0; next < queue.count; next++)
        redacted |= redact_level(plan, queue.at[next], next == 0, &queue);
    return redacted;
}
