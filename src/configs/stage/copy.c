/* The workspace is hostile, and once it is copied so is the destination: a link in either could
 * send a later read or write elsewhere. So no path here is opened through a link. */
#include "configs/stage/staging.h"

#include <errno.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "catalog/credentials.h"
#include "git/index.h"

enum {
    DEPTH_MAX = 128,
    REDACTED_SIZE_MAX = 1 << 20,
    CHUNK_SIZE = 1 << 30,
};

/* Any sandbox has these, so a link to them, such as a virtualenv's python, may still work. */
static const char *const system_folders[] = {"/usr", "/bin", "/lib"};

static const char *below_destination(const struct staging *staging, const char *path) {
    const char *rest = path_below(path, staging->destination);
    return *rest ? rest : ".";
}

int stage_open_folder(const struct staging *staging, const char *folder) {
    int flags = O_RDONLY | O_DIRECTORY;
    int fd = open_no_links(staging->fd, below_destination(staging, folder), flags, 0);
    if (fd != -ENOENT || str_eq(folder, staging->destination))
        return fd;
    AUTO_CLOSE int parent = stage_open_folder(staging, path_parent(folder));
    if (parent < 0)
        return parent;
    if (mkdirat(parent, path_name(folder), 0755) < 0)
        return -errno;
    return open_no_links(parent, path_name(folder), flags, 0);
}

int stage_write(struct staging *staging, const char *path, mode_t mode, const char *text,
                size_t size) {
    AUTO_CLOSE int folder = stage_open_folder(staging, path_parent(path));
    if (folder < 0)
        return folder;
    staging->file_count += unlinkat(folder, path_name(path), 0) < 0;
    AUTO_CLOSE int fd = open_no_links(folder, path_name(path), O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return fd;
    return fchmod(fd, mode & 0777) < 0 ? -errno : write_all(fd, text, size);
}

/* The text is always the plain way up and down, so the link leads where it seems to. */
int stage_link(struct staging *staging, const char *path, const char *target) {
    AUTO_CLOSE int folder = stage_open_folder(staging, path_parent(path));
    if (folder < 0)
        return folder;
    bool inside = path_within(target, staging->destination);
    const char *text = inside ? path_relative(target, path_parent(path)) : target;
    return symlinkat(text, folder, path_name(path)) < 0 ? -errno : 0;
}

static int leave_out(struct staging *staging, const char *path, const char *why) {
    VEC_PUSH(&staging->left_out,
             str_fmt("%s: %s", shown(path_relative(path, staging->request->workspace)), why));
    return 0;
}

static int checked(int error, const char *path) {
    if (error >= 0)
        return 0;
    return fail_errno(error, "cannot stage %s: %m\nremove the partial copy before you try again",
                      shown(path));
}

static bool is_staged(const struct staging *staging, const char *path) {
    if (path_within(path, staging->request->workspace))
        return true;
    VEC_EACH (file, &staging->request->projection->files)
        if (!file->personal && (path_within(file->path, path) || path_within(path, file->path)))
            return staged_path(staging, path) != NULL;
    return false;
}

int stage_copy_link(struct staging *staging, const char *path, const char *target) {
    const char *staged = staged_path(staging, path);
    target = path_clean(path_join(path_parent(path), target));
    if (is_staged(staging, target))
        return checked(stage_link(staging, staged, staged_path(staging, target)), path);
    ARRAY_EACH (folder, system_folders)
        if (path_within(target, *folder)) {
            leave_out(staging, path, str_fmt("the link is kept, but not %s", shown(target)));
            return checked(stage_link(staging, staged, target), path);
        }
    return leave_out(staging, path, str_fmt("a link that leaves, to %s", shown(target)));
}

static int copy_bytes(int from, int to) {
    for (;;) {
        ssize_t sent = sendfile(to, from, NULL, CHUNK_SIZE);
        if (sent == 0 || (sent < 0 && errno != EINTR))
            return sent < 0 ? -errno : 0;
    }
}

static int copy_file(struct staging *staging, const char *path, int to_folder) {
    AUTO_CLOSE int from = open_no_links(AT_FDCWD, path, O_RDONLY, 0);
    struct stat info;
    if (from < 0 || fstat(from, &info) < 0 || !S_ISREG(info.st_mode))
        return leave_out(staging, path, "it cannot be read");
    AUTO_CLOSE int to =
        open_no_links(to_folder, path_name(path), O_WRONLY | O_CREAT | O_EXCL, 0600);
    int error = to < 0 ? to : copy_bytes(from, to);
    /* Build tools compare times. */
    if (error == 0 && (fchmod(to, info.st_mode & 0777) < 0 ||
                       futimens(to, (struct timespec[]){info.st_atim, info.st_mtim}) < 0))
        error = -errno;
    staging->file_count++;
    return checked(error, path);
}

static bool is_git_config(const char *path) {
    const char *name = path_name(path);
    return (str_eq(name, "config") || str_eq(name, "config.worktree")) &&
           faccessat(AT_FDCWD, path_join(path_parent(path), "HEAD"), F_OK, AT_SYMLINK_NOFOLLOW) ==
               0;
}

/* The plan's search for secrets has a depth. A copy sees every file, so it looks once more. */
static bool is_doubtful(const struct staging *staging, const char *path) {
    const char *name = path_name(path);
    const char *inside = path_below(path, staging->request->workspace);
    return inside && (is_env_file_name(name) || redact_wants(name) || is_git_config(path)) &&
           !strstr(inside, "node_modules/") && !strings_have(&staging->request->granted, path);
}

static int copy_regular(struct staging *staging, const char *path, int to_folder) {
    const struct stage_request *request = staging->request;
    for (size_t i = 0; i < request->redacted_count; i++) {
        const struct projected *file = &request->redacted[i];
        struct stat info;
        if (!str_eq(file->path, path) || lstat(path, &info) < 0)
            continue;
        return checked(stage_write(staging, staged_path(staging, path), info.st_mode, file->content,
                                   file->size),
                       path);
    }
    if (str_eq(path_name(path), ".git")) {
        const char *git_dir = git_repo_at(path_parent(path), request->workspace).git_dir;
        if (!git_dir || !path_within(git_dir, request->workspace))
            return leave_out(staging, path, "its repository is outside the workspace");
    }
    if (!is_doubtful(staging, path))
        return copy_file(staging, path, to_folder);
    VEC_PUSH(&staging->doubtful, path);
    return 0;
}

static bool is_excluded(const struct staging *staging, const char *path) {
    VEC_EACH (excluded, &staging->excluded)
        if (path_within(path, *excluded))
            return true;
    return false;
}

static int copy_folder(struct staging *staging, const char *folder, unsigned depth) {
    AUTO_CLOSEDIR DIR *from = depth < DEPTH_MAX ? open_dir_no_links(AT_FDCWD, folder) : NULL;
    struct stat info;
    if (!from || fstat(dirfd(from), &info) < 0)
        return leave_out(staging, folder,
                         depth < DEPTH_MAX ? "it cannot be read" : "it is too deep");
    const char *staged = staged_path(staging, folder);
    AUTO_CLOSE int to = stage_open_folder(staging, staged);
    if (to < 0 || fchmod(to, (info.st_mode & 0777) | S_IRWXU) < 0)
        return checked(to < 0 ? to : -errno, folder);
    int error = 0;
    for (struct dirent *entry; error == 0 && (entry = dir_next(from));) {
        const char *path = path_join(folder, entry->d_name);
        char target[PATH_MAX] = {0};
        if (is_excluded(staging, path))
            leave_out(staging, path, "it is hidden from the sandbox");
        else if (entry->d_type == DT_DIR)
            error = copy_folder(staging, path, depth + 1);
        else if (entry->d_type == DT_REG)
            error = copy_regular(staging, path, to);
        else if (readlinkat(dirfd(from), entry->d_name, target, sizeof(target) - 1) > 0)
            error = stage_copy_link(staging, path, target);
        else
            leave_out(staging, path, "it is not a regular file");
    }
    if ((info.st_mode & S_IRWXU) != S_IRWXU)
        VEC_PUSH(&staging->locked, {staged, info.st_mode & 0777});
    return error;
}

int stage_copy_tree(struct staging *staging, const char *folder) {
    return copy_folder(staging, folder, 0);
}

/* The sandbox can write the index, so it counts only if it holds the file's true content. */
static bool is_committed(const char *workspace, const char *path, const struct buf *text) {
    const char *tree = git_work_tree_of(path_parent(path));
    if (!tree)
        return false;
    struct git_repo repo = git_repo_at(tree, workspace);
    struct git_query query = {.path = path_below(path, tree)};
    git_index_look_up(&repo, &query, 1);
    return query.tracked && git_blob_matches(&query, buf_str(text), text->size);
}

static int copy_doubtful(struct staging *staging, struct redactor *redactor, const char *path) {
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf clean = {0};
    struct stat info;
    bool filled = false;
    if (read_file_no_links(AT_FDCWD, path, REDACTED_SIZE_MAX, &text) < 0 || lstat(path, &info) < 0)
        return leave_out(staging, path, "it could not be checked for secrets");
    bool is_env = is_env_file_name(path_name(path));
    bool as_it_is = (!is_env && !holds_secret(path, buf_str(&text), text.size)) ||
                    is_committed(staging->request->workspace, path, &text);
    if (!as_it_is && is_env)
        return leave_out(staging, path, "an env file that is not as git has it");
    if (!as_it_is)
        redact(redactor, path, buf_str(&text), text.size, &clean, &filled);
    const struct buf *content = as_it_is ? &text : &clean;
    return checked(stage_write(staging, staged_path(staging, path), info.st_mode, buf_str(content),
                               content->size),
                   path);
}

int stage_copy_doubtful(struct staging *staging) {
    struct redactor redactor = {0};
    VEC_EACH (path, &staging->doubtful)
        if (copy_doubtful(staging, &redactor, *path) < 0)
            return -1;
    return 0;
}
