/* ssh refuses an included config file unless it belongs to root or to the user. Inside, root's
 * files seem to be nobody's, so each gets a copy, which is the user's. */
#include <fnmatch.h>
#include <strings.h>

#include "base/fs.h"
#include "plan/steps.h"

#define SSH_FOLDER "/etc/ssh"

enum {
    FILE_MAX = 256 << 10,
    DEPTH_MAX = 4,
};

static void follow_includes(struct plan *plan, char *text, unsigned depth);

/* Only what ssh would accept outside, and what every user may read. */
static void copy_included(struct plan *plan, const char *path, unsigned depth) {
    const char *real = NULL;
    struct stat info;
    AUTO_BUF struct buf text = {0};
    if (path_resolve(path, &real, NULL) < 0 || is_settled(plan, real) ||
        view_at(&plan->view, real)->origin != FROM_SYSTEM || stat(real, &info) < 0 ||
        (info.st_mode & (S_IROTH | S_IWGRP | S_IWOTH)) != S_IROTH || info.st_uid != 0 ||
        read_file_no_links(AT_FDCWD, real, FILE_MAX, &text) < 0)
        return;
    view_add(&plan->view, (struct view_entry){.kind = ENTRY_FILE,
                                              .origin = FROM_SANDBOX,
                                              .path = real,
                                              .why = "ssh insists on its owner",
                                              .content = buf_keep(&text),
                                              .size = text.size,
                                              .mode = 0644});
    follow_includes(plan, text.data, depth + 1);
}

static void copy_matches(struct plan *plan, const char *pattern, unsigned depth) {
    if (!strpbrk(path_name(pattern), "*?[")) {
        copy_included(plan, pattern, depth);
        return;
    }
    AUTO_CLOSEDIR DIR *dir = open_dir(path_parent(pattern));
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        if (fnmatch(path_name(pattern), entry->d_name, FNM_PERIOD) == 0)
            copy_included(plan, path_join(path_parent(pattern), entry->d_name), depth);
}

static void follow_includes(struct plan *plan, char *text, unsigned depth) {
    static const char blanks[] = " \t\r=\"";
    for (char *line; depth < DEPTH_MAX && (line = strsep(&text, "\n"));) {
        char *rest = NULL;
        const char *word = strtok_r(line, blanks, &rest);
        if (!word || strcasecmp(word, "Include") != 0)
            continue;
        while ((word = strtok_r(NULL, blanks, &rest)) && *word != '#')
            copy_matches(plan, path_clean(path_join(SSH_FOLDER, word)), depth);
    }
}

void plan_ssh_settings(struct plan *plan) {
    AUTO_BUF struct buf text = {0};
    if (read_file(SSH_FOLDER "/ssh_config", FILE_MAX, &text) == 0)
        follow_includes(plan, text.data, 0);
}
