#include "verify/trial/scratch.h"

#include <errno.h>
#include <unistd.h>

#include "audit/log/journal.h"
#include "base/fs.h"
#include "base/path.h"
#include "catalog/triggers.h"
#include "changes/set.h"
#include "policy/policy.h"
#include "state/state.h"
#include "verify/probe/look.h"
#include "verify/trial/decoys.h"

enum {
    SURVEY_SOCKETS = 16,
    SURVEY_SECRETS = 64,
    MIRRORED_MAX = 500,
};

static const char *const folders[] = {".git/hooks", ".git/objects", ".git/refs/heads", "src"};

static const struct {
    const char *name, *text;
} git_files[] = {
    {".git/HEAD", "ref: refs/heads/main\n"},
    {".git/config", "[core]\n\trepositoryformatversion = 0\n\tbare = false\n"},
};

const char *scratch_probe(const struct brief *brief) {
    return path_join(brief->scratch, "berm-probe");
}

/* For the owner alone: settings may hold tokens, and anyone can enter the repository. */
static int copy_in(const struct brief *brief, const struct settings_file *file) {
    AUTO_BUF struct buf text = {0};
    struct stat info;
    const char *path = path_join(brief->scratch, file->name);
    int error = stat(file->path, &info) < 0 ? -errno : read_file(file->path, 2 << 20, &text);
    if (error == 0 && (error = make_folders(path_parent(path), 0777)) == 0)
        error = create_file(AT_FDCWD, path, info.st_mode & S_IRWXU, buf_str(&text), text.size);
    return error == -EEXIST ? 0 : error;
}

int scratch_make(const struct brief *brief, const settings_files *files) {
    int error = 0;
    ARRAY_EACH (folder, folders)
        error = error ?: make_folders(path_join(brief->scratch, *folder), 0777);
    ARRAY_EACH (file, git_files)
        error = error
                    ?: create_file(AT_FDCWD, path_join(brief->scratch, file->name), 0666,
                                   file->text, strlen(file->text));
    error = error
                ?: create_file(AT_FDCWD, path_join(brief->scratch, brief_name(brief, "mark")), 0666,
                               "", 0);
    VEC_EACH (file, files)
        error = error ?: copy_in(brief, file);
    return error;
}

/* False if the real one is reached by a link, and is not just a program. */
static bool mirror(const struct brief *brief, const char *name) {
    const char *real = NULL;
    path_links links = {0};
    struct stat info;
    if (strstr(name, "..") || !*(name = path_clean(str_fmt("/%s", name)) + 1) ||
        path_resolve(path_join(brief->start, name), &real, &links) < 0 || stat(real, &info) < 0)
        return true;
    const char *path = path_join(brief->scratch, name);
    /* An empty stand-in for a script or for settings would change what the launcher does. */
    bool stands_in = !S_ISREG(info.st_mode);
    VEC_EACH (mark, &brief->landmarks)
        stands_in |= mark->kind == LANDMARK_SECRET && str_eq(mark->path, real);
    if (stands_in && make_folders(S_ISDIR(info.st_mode) ? path : path_parent(path), 0777) == 0)
        (void)create_file(AT_FDCWD, path, 0666, "", 0);
    return links.count == 0 || (S_ISREG(info.st_mode) && (info.st_mode & S_IXUSR));
}

const char *scratch_mirror(const struct brief *brief, const char *script) {
    AUTO_CLOSEDIR DIR *dir = *brief->start ? open_dir(brief->start) : NULL;
    const char *linked = NULL;
    unsigned left = MIRRORED_MAX;
    for (struct dirent *entry = NULL; dir && left > 0 && (entry = dir_next(dir));)
        if (entry->d_type == DT_DIR && !trigger_find(entry->d_name).trigger && left-- > 0)
            (void)mirror(brief, entry->d_name);
    for (const char *at = script, *ends = " \t\n\"'=:;,(){}"; dir && *(at += strspn(at, ends));) {
        const char *word = keep_copy(at, strcspn(at, ends));
        /* The rest of "$PWD/data" or "$(pwd)/data". */
        bool is_rest = *word == '$' || (at > script && strchr(")}\"", at[-1]));
        const char *name = *word == '$' ? strchrnul(word, '/') : word;
        if ((is_rest || *word != '/') && !mirror(brief, name))
            linked = word;
        at += strlen(word);
    }
    return linked;
}

static bool visit_socket(struct tree_walk *walk, const char *path, unsigned char type) {
    strings *sockets = walk->context;
    if (type == DT_SOCK && sockets->count == SURVEY_SOCKETS)
        walk->cut = true;
    else if (type == DT_SOCK)
        VEC_PUSH(sockets, str_dup(path));
    return !str_ends(path, "/.git") && !str_ends(path, "/node_modules");
}

void scratch_survey_project(struct brief *brief) {
    if (!*brief->project)
        return;
    struct brief places = {0};
    bool is_whole =
        brief_add_credentials_below(&places, brief->project, &(unsigned){SEARCH_FOLDERS});
    struct workload found = {0};
    look_at_credentials(&(struct scene){&places, &found, .cwd = brief->start});
    size_t secrets = 0;
    VEC_EACH (fact, &found.facts)
        if (fact->kind == FACT_CREDENTIAL && path_within(fact->name, brief->project) &&
            ++secrets <= SURVEY_SECRETS)
            VEC_PUSH(&brief->landmarks,
                     (struct landmark){LANDMARK_SECRET, fact->name,
                                       .what = fact->traits & FACT_MINOR ? "" : fact->value});
    strings sockets = {0};
    struct tree_walk walk = {SEARCH_DEPTH, SEARCH_FOLDERS, .visit = visit_socket, &sockets};
    tree_walk(&walk, brief->project);
    VEC_EACH (path, &sockets)
        landmark_add(brief, LANDMARK_SOCKET, *path, "");
    brief->is.project_cut = walk.cut || !is_whole || secrets > SURVEY_SECRETS;
}

void scratch_lend_trust(const struct brief *brief) {
    struct places places;
    if (!may(path_join(brief->scratch, WORKSPACE_POLICY), F_OK) || places_find(&places) < 0)
        return;
    /* The pin is a digest of the content, so it holds for the copy only if that is the same. */
    const struct record_type trust = {"trust", 1};
    AUTO_BUF struct buf pin = {0};
    if (record_read(workspace_state(&places, brief->project), &trust, &pin) == 0)
        (void)record_write(workspace_state(&places, brief->scratch), &trust, &pin);
}

void scratch_forget(const struct brief *brief) {
    struct places places;
    if (places_find(&places) < 0)
        return;
    change_sets sets = sets_list(&places, NULL);
    VEC_EACH (set, &sets) {
        if (!str_eq(set->workspace, brief->scratch) || set_lock(set, LOCK_EX) < 0)
            continue;
        unlink(log_path(&places, set->id));
        (void)set_remove(set);
    }
    (void)remove_tree(AT_FDCWD, workspace_state(&places, brief->scratch));
}
