/* The destination is the workspace, and what came from outside lies in a folder inside it. That
 * folder is below a "node_modules" of its own, which linters skip and `npm ci` does not empty.
 * Cargo and Go tie a member to its place, so with them the tree keeps its shape instead. */
#include "configs/stage/staging.h"

#include <errno.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "catalog/credentials.h"
#include "configs/references.h"

enum {
    CONFIG_SIZE_MAX = 1 << 20,
    LISTED_MAX = 20,
};

const char *staged_path(const struct staging *staging, const char *path) {
    const char *rest = path_below(path, staging->request->workspace);
    if (rest)
        return path_join(staging->staged_workspace, rest);
    rest = path_below(path, staging->top);
    return rest ? path_join(staging->staged_top, rest) : NULL;
}

static enum config_kind kind_of(const struct staging *staging, const char *path) {
    VEC_EACH (config, &staging->request->projection->configs)
        if (str_eq(config->path, path))
            return config->kind;
    return CONFIG_PLAIN;
}

static bool is_nested(const struct staging *staging) {
    return !str_eq(staging->staged_workspace, staging->destination);
}

static void choose_layout(struct staging *staging) {
    const struct stage_request *request = staging->request;
    bool tied = false;
    staging->top = request->workspace;
    VEC_EACH (file, &request->projection->files) {
        enum config_kind kind = kind_of(staging, file->path);
        tied = tied || kind == CONFIG_CARGO || kind == CONFIG_GO;
        while (!file->personal && !path_within(file->path, staging->top))
            staging->top = path_parent(staging->top);
    }
    const char *name = ".berm";
    struct stat info;
    for (unsigned number = 2; lstat(path_join(request->workspace, name), &info) == 0; number++)
        name = str_fmt(".berm-%u", number);
    const char *outside = str_fmt("%s/%s/node_modules/outside", staging->destination, name);
    staging->staged_top = tied ? staging->destination : outside;
    staging->staged_workspace =
        path_join(staging->destination, tied ? path_below(request->workspace, staging->top) : "");
}

static const char *resolved_destination(const char *path) {
    const char *real = NULL;
    if (path_resolve(path, &real, NULL) == 0)
        return real;
    return str_eq(path, "/") ? path
                             : path_join(resolved_destination(path_parent(path)), path_name(path));
}

static int open_destination(struct staging *staging) {
    const struct stage_request *request = staging->request;
    const char *path = staging->destination =
        resolved_destination(path_clean(request->destination));
    bool inside = path_within(path, request->workspace);
    VEC_EACH (file, &request->projection->files)
        inside = inside || path_within(path, file->path);
    if (inside)
        return fail("cannot stage into %s: it is inside the workspace or its packages\n"
                    "choose a folder elsewhere",
                    shown(path));
    int error = make_folders(path, 0755);
    AUTO_CLOSEDIR DIR *dir = error < 0 ? NULL : open_dir_no_links(AT_FDCWD, path);
    if (!dir)
        return fail_errno(error < 0 ? error : -errno, "cannot stage into %s: %m", shown(path));
    if (dir_next(dir))
        return fail("cannot stage into %s: it is not empty\nchoose a new folder, or empty this one",
                    shown(path));
    staging->fd = open_no_links(dirfd(dir), ".", O_RDONLY | O_DIRECTORY, 0);
    return staging->fd < 0 ? fail_errno(staging->fd, "cannot stage into %s: %m", shown(path)) : 0;
}

static void list_excluded(struct staging *staging) {
    const struct stage_request *request = staging->request;
    VEC_EACH (path, &request->hidden)
        if (!path_within(request->workspace, *path))
            VEC_PUSH(&staging->excluded, *path);
    VEC_PUSH(&staging->excluded, request->places->state);
    for (const struct credential *row = credentials; row->path; row++) {
        const char *path = places_expand(request->places, row->path);
        if (path_within(path, request->workspace))
            VEC_PUSH(&staging->excluded, path);
    }
}

static int write_config(struct staging *staging, const char *path, mode_t mode, const char *text,
                        size_t size) {
    const char *staged = staged_path(staging, path);
    if (strlen(text) == size) {
        text = stage_rewrite(staging, path, kind_of(staging, path), text, path_parent(staged));
        size = strlen(text);
    }
    int error = stage_write(staging, staged, mode, text, size);
    return error < 0 ? fail_errno(error, "cannot write %s: %m", shown(staged)) : 0;
}

static int stage_outside(struct staging *staging, const struct projected *file) {
    if (file->personal || path_within(file->path, staging->request->workspace))
        return 0;
    if (file->filled)
        return fail("cannot stage %s: it holds a granted secret\nleave out --secret",
                    shown(file->path));
    if (file->kind == PROJECTED_FOLDER)
        return stage_copy_tree(staging, file->path);
    if (file->kind == PROJECTED_LINK)
        return stage_copy_link(staging, file->path, file->content);
    return write_config(staging, file->path, file->mode, file->content, file->size);
}

/* Works on the copy, whose secrets are out already. */
static int mend_inside(struct staging *staging, const struct config_file *config) {
    const char *staged = staged_path(staging, config->path);
    const char *name = path_below(staged, staging->destination);
    AUTO_BUF struct buf text = {0};
    struct stat info;
    if (read_file_no_links(staging->fd, name, CONFIG_SIZE_MAX, &text) < 0 ||
        fstatat(staging->fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0 ||
        strlen(buf_str(&text)) != text.size)
        return 0;
    const char *mended =
        stage_rewrite(staging, config->path, config->kind, buf_str(&text), path_parent(staged));
    if (str_eq(mended, buf_str(&text)))
        return 0;
    int error = stage_write(staging, staged, info.st_mode, mended, strlen(mended));
    return error < 0 ? fail_errno(error, "cannot write %s: %m", shown(staged)) : 0;
}

static bool reaches_outside(const struct staging *staging, const struct config_file *config) {
    AUTO_BUF struct buf text = {0};
    read_file_no_links(AT_FDCWD, config->path, CONFIG_SIZE_MAX, &text);
    references all = references_of(config->path, config->kind, buf_str(&text));
    VEC_EACH (reference, &all) {
        const char *path = path_join(path_parent(config->path), reference->path ?: ".");
        if (reference->want == WANT_COMPUTED ||
            !path_within(path_clean(path), staging->request->workspace))
            return true;
    }
    return false;
}

/* The folder from which Python would import a module that was brought in. */
static const char *python_root(const struct staging *staging, const char *path) {
    const char *folder = path_parent(path);
    while (!str_eq(folder, staging->top) &&
           kind_of(staging, path_join(folder, "__init__.py")) == CONFIG_PYTHON)
        folder = path_parent(folder);
    return path_relative(staged_path(staging, folder), staging->staged_workspace);
}

static void say_list(const char *title, const strings *lines) {
    strings first = *lines;
    first.count = first.count > LISTED_MAX ? LISTED_MAX : first.count;
    const char *more =
        lines->count > LISTED_MAX ? str_fmt("\nand %zu more", lines->count - LISTED_MAX) : "";
    if (lines->count > 0)
        say("%s\n%s%s", title, strings_join(&first, "\n"), more);
}

static void name_executables(const struct staging *staging) {
    const char *workspace = staging->request->workspace;
    strings lines = {0};
    strings python_path = {0};
    VEC_EACH (config, &staging->request->projection->configs) {
        bool inside = path_within(config->path, workspace);
        if ((config->kind != CONFIG_SCRIPT && config->kind != CONFIG_PYTHON) ||
            !staged_path(staging, config->path) || (inside && !reaches_outside(staging, config)))
            continue;
        if (!inside && config->kind == CONFIG_PYTHON && !is_nested(staging))
            strings_add_once(&python_path, shown(python_root(staging, config->path)));
        const char *state = is_nested(staging)              ? "it is unchanged"
                            : config->kind == CONFIG_SCRIPT ? "its literal paths were rewritten"
                                                            : "its paths were not rewritten";
        VEC_PUSH(&lines, str_fmt("%s: %s", shown(path_relative(config->path, workspace)), state));
    }
    /* Every one is named: a list cut short would pass for a clean bill. */
    if (lines.count > 0)
        say("cannot make these executable configs safe: a path that they compute may now be "
            "wrong\n%s",
            strings_join(&lines, "\n"));
    if (python_path.count > 0)
        say("to let Python find the modules from outside: PYTHONPATH=%s",
            str_shell_word(strings_join(&python_path, ":")));
}

/* What --read shows is not projected, so it is not in the copy. */
static void note_granted_configs(struct staging *staging) {
    const struct stage_request *request = staging->request;
    VEC_EACH (config, &request->projection->configs) {
        bool copied = path_within(config->path, request->workspace);
        VEC_EACH (file, &request->projection->files)
            copied = copied || str_eq(file->path, config->path);
        if (!copied)
            VEC_PUSH(&staging->left_out,
                     str_fmt("%s: grants are not copied",
                             shown(path_relative(config->path, request->workspace))));
    }
}

static void report(const struct staging *staging) {
    const char *workspace = staging->request->workspace;
    strings lines = {0};
    VEC_EACH (each, &staging->request->projection->unfollowed)
        if (path_within(each->from, workspace) || kind_of(staging, each->from) != CONFIG_PLAIN)
            VEC_PUSH(&lines,
                     str_fmt("%s in %s: %s", shown(each->reference),
                             shown(path_relative(each->from, workspace)), shown(each->why)));
    say_list("these references were not followed, so the copy lacks their files", &lines);
    say_list("left out of the copy", &staging->left_out);
    name_executables(staging);
    notice("staged %zu files in %s\nto work there: cd %s", staging->file_count,
           shown(staging->destination), shown(str_shell_word(staging->staged_workspace)));
}

static int fill_destination(struct staging *staging) {
    const struct stage_request *request = staging->request;
    if (stage_copy_tree(staging, request->workspace) < 0 || stage_copy_doubtful(staging) < 0)
        return -1;
    VEC_EACH (file, &request->projection->files)
        if (stage_outside(staging, file) < 0)
            return -1;
    VEC_EACH (config, &request->projection->configs)
        if (path_within(config->path, request->workspace) && mend_inside(staging, config) < 0)
            return -1;
    if (!is_nested(staging) && stage_inherit(staging) < 0)
        return -1;
    VEC_EACH (folder, &staging->locked) {
        AUTO_CLOSE int fd = stage_open_folder(staging, folder->path);
        if (fd < 0 || fchmod(fd, folder->mode) < 0)
            return fail_errno(fd < 0 ? fd : -errno, "cannot set the mode of %s: %m",
                              shown(folder->path));
    }
    return 0;
}

int stage_workspace(const struct stage_request *request) {
    struct staging staging = {.request = request, .fd = -1};
    if (open_destination(&staging) < 0)
        return -1;
    choose_layout(&staging);
    list_excluded(&staging);
    note_granted_configs(&staging);
    int result = fill_destination(&staging);
    close_fd(&staging.fd);
    if (result == 0)
        report(&staging);
    return result;
}
