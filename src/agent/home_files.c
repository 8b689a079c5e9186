/* State that lies directly in home, such as ~/.claude.json. A mount on such a file would refuse the
 * rename by which it is saved, and home itself must be each run's own, since other mounts are built
 * on it. So the files are copied in and out. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/merge.h"
#include "agent/parts.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/shortage.h"

enum {
    FILES_MAX = 64
};

static const struct record_type given_record = {"given", 1};

/* Shortest first, so that leftovers beside a file never crowd it out. */
static int by_length(const void *a, const void *b) {
    size_t first = strlen(*(const char *const *)a), second = strlen(*(const char *const *)b);
    return first != second ? (first > second) - (first < second) : strings_order(a, b);
}

static strings kept_names(const struct plan *plan, const char *folder) {
    strings names = {0};
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(AT_FDCWD, folder);
    for (struct dirent *entry;
         dir && names.count < 100 * (size_t)FILES_MAX && (entry = dir_next(dir));) {
        if (entry->d_type != DT_REG || !profile_keeps_file(plan->agent.profile, entry->d_name))
            continue;
        /* A config that berm puts there is made anew in each run. */
        const char *inside = path_join(plan->home, entry->d_name);
        bool is_berms = false;
        VEC_EACH (other, &plan->view.entries)
            is_berms |= path_within(other->path, inside);
        if (!is_berms)
            VEC_PUSH(&names, str_dup(entry->d_name));
    }
    if (names.at)
        qsort(names.at, names.count, sizeof(*names.at), by_length);
    names.count = names.count < FILES_MAX ? names.count : FILES_MAX;
    return names;
}

int home_files_give(const struct plan *plan, const char *run, const char *home) {
    unsigned mark = shortage_mark();
    strings names = kept_names(plan, path_join(plan->agent.store, STORE_FILES));
    AUTO_CLOSE int dir = open_no_links(AT_FDCWD, home, O_PATH | O_DIRECTORY, 0);
    AUTO_BUF struct buf body = {0};
    VEC_EACH (name, &names) {
        AUTO_BUF struct buf text = {0};
        int error = dir < 0 ? dir : store_read(plan, *name, &text);
        if (error == 0 && body.size + text.size > STORED_FILE_MAX)
            continue;
        if (error < 0 || (error = put_file(plan, dir, *name, 0600, &text)) < 0)
            return error;
        texts_add(&body, *name, buf_str(&text), text.size);
    }
    return shortage_since(mark) ?: record_write(run, &given_record, &body);
}

static int take(const struct plan *plan, const char *name, const struct buf *base,
                const struct buf *text) {
    AUTO_BUF struct buf stored = {0};
    AUTO_BUF struct buf merged = {0};
    if (base && bufs_equal(base, text))
        return 0;
    int error = store_read(plan, name, &stored);
    if (error < 0)
        return is_own_failure(error) ? error : store_write(plan, name, 0600, text);
    (void)merge_settings(name, base ?: &(struct buf){0}, &stored, text, &merged);
    return store_write(plan, name, 0600, merged.size > STORED_FILE_MAX ? text : &merged);
}

int home_files_take(const struct plan *plan, const char *run, const char *home) {
    /* Without the record, the command never started. */
    if (access(path_join(run, given_record.name), F_OK) < 0 || chmod(home, S_IRWXU) < 0)
        return errno == ENOENT ? 0 : -errno;
    unsigned mark = shortage_mark();
    stored_texts given;
    strings names = kept_names(plan, home);
    int error = texts_read(run, &given_record, &given) ?: shortage_since(mark);
    if (error < 0)
        return error;
    size_t room = STORED_FILE_MAX;
    VEC_EACH (name, &names) {
        AUTO_BUF struct buf text = {0};
        if (is_own_failure(error =
                               read_file_no_links(AT_FDCWD, path_join(home, *name), room, &text)))
            return error;
        if (error < 0) {
            notice("did not keep ~/%s: %s", shown(*name), strerror(-error));
            continue;
        }
        room -= text.size;
        if ((error = take(plan, *name, texts_find(&given, *name), &text)) < 0)
            return error;
    }
    VEC_EACH (old, &given) {
        AUTO_BUF struct buf stored = {0};
        struct stat info;
        if (lstat(path_join(home, old->name), &info) < 0 && errno == ENOENT &&
            store_read(plan, old->name, &stored) == 0 && bufs_equal(&stored, &old->text))
            (void)store_remove(plan, old->name);
    }
    return 0;
}

int home_files_forget(const char *run) {
    int error = record_remove(run, &given_record);
    return error == -ENOENT ? 0 : error;
}
