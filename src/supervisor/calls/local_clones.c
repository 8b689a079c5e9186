#include "supervisor/calls/local_clones.h"

#include <errno.h>
#include <stdio.h>

#include "audit/programs/exec_call.h"
#include "base/fs.h"
#include "supervisor/calls/rename_call.h"

/* The part of a path from its last "/objects/", or "". */
static const char *object_name(const char *path) {
    const char *last = "";
    for (const char *at = path; (at = strstr(at, "/objects/")); at++)
        last = at;
    return last;
}

static bool copies_an_object(const struct notified *call) {
    bool has_folders = call->kind == CALL_LINKAT;
    char from[PATH_MAX];
    char to[PATH_MAX];
    return notified_read_path(call, call->args[has_folders], from) == 0 && *object_name(from) &&
           notified_read_path(call, call->args[has_folders ? 3 : 1], to) == 0 &&
           str_eq(object_name(from), object_name(to));
}

/* `cp -al` makes the same calls, and has no fallback. */
static bool is_git(pid_t thread) {
    char path[64];
    AUTO_BUF struct buf name = {0};
    snprintf(path, sizeof(path), "/proc/%d/comm", thread);
    return read_file(path, sizeof(path), &name) == 0 && str_eq(buf_str(&name), "git\n");
}

void local_clones_hear(const struct view *view, const struct notified *call) {
    AUTO_CLOSE int root =
        copies_an_object(call) && is_git(call->thread) ? exec_call_root(call) : -1;
    struct rename_end source;
    const struct view_entry *tree = root >= 0 && rename_call_read_source(call, root, &source)
                                        ? view_at(view, source.path)
                                        : NULL;
    if (tree && (tree->layer || tree->kind == ENTRY_CACHE))
        notified_return(call, -EXDEV);
    else
        notified_go_on(call);
}
