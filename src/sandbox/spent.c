#include "sandbox/spent.h"

#include <errno.h>
#include <stdio.h>

#include "base/fs.h"

static strings work_folders(const struct plan *plan) {
    strings folders = {0};
    VEC_EACH (entry, &plan->view.entries)
        if (entry->layer && *entry->layer != '/')
            VEC_PUSH(&folders, path_join(entry->layer, "work"));
    VEC_EACH (overlay, &plan->caches.overlays)
        VEC_PUSH(&folders, path_join(overlay->layer, "work"));
    return folders;
}

void spent_skeleton(const struct plan *plan, struct live_run *run) {
    strings folders = work_folders(plan);
    VEC_EACH (folder, &folders)
        strings_add_once(&run->skeleton, *folder);
    VEC_PUSH(&run->skeleton, RUN_SPENT);
}

void spent_remove(const struct live_run *run) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(run->dir, RUN_SPENT);
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        (void)remove_tree(dirfd(dir), entry->d_name);
}

/* The kernel gives its folders mode 0, which would stop the user's own rm -r of berm's state. */
static bool unlock(const struct live_run *run, const char *work) {
    static const char *const levels[] = {"", "/incompat", "/incompat/volatile"};
    size_t opened = 0;
    while (opened < COUNT(levels) &&
           fchmodat(run->dir, str_fmt("%s%s", work, levels[opened]), S_IRWXU, 0) == 0)
        opened++;
    return opened > 0;
}

/* Whatever this fails to move, live_run_end removes. */
void spent_set_aside(const struct plan *plan, const struct live_run *run) {
    VEC_EACH (entry, &plan->view.entries)
        if (entry->layer && *entry->layer == '/')
            (void)remove_tree(AT_FDCWD, path_join(entry->layer, "work"));
    strings folders = work_folders(plan);
    VEC_EACH (folder, &folders) {
        const char *from = path_join(*folder, "work");
        const char *to = str_fmt(RUN_SPENT "/%td", folder - folders.at);
        if (unlock(run, from) && renameat(run->dir, from, run->dir, to) < 0 && errno == ENOENT &&
            mkdirat(run->dir, RUN_SPENT, S_IRWXU) == 0)
            (void)renameat(run->dir, from, run->dir, to);
    }
}
