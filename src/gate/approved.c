/* What the user has applied by hand. The record is a list of SHA-256 digests, each of a path, a
 * mode and a blob's id. Ids of both kinds are stored, so that a commit's files can be looked up
 * too. What live runs were refused is recorded in the same form. */
#include <stdlib.h>
#include <unistd.h>

#include "base/fs.h"
#include "changes/git_state.h"
#include "gate/in_place.h"
#include "gate/parts.h"
#include "state/state.h"
#include "state/written.h"

enum {
    KEY_SIZE = sizeof(struct git_id),
    STORE_MAX = 1 << 20,
};

static const struct record_type approved_record = {"approved", 1};
static const struct record_type withheld_record = {"withheld", 1};

static struct git_id key_of(const char *path, uint32_t git_mode, const struct git_id *blob) {
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%o %s %s", git_mode, git_id_hex(blob, GIT_SHA256_SIZE).text, path);
    return git_id_of("approval", text.data, text.size, GIT_SHA256_SIZE);
}

static bool any_approved(struct gate *gate) {
    if (!gate->approved_loaded)
        (void)record_read(workspace_state(gate->job.places, gate->job.set->workspace),
                          &approved_record, &gate->approved);
    gate->approved_loaded = true;
    return gate->approved.size > 0;
}

bool is_approved(struct gate *gate, const char *path, uint32_t git_mode,
                 const struct git_id *blob) {
    struct git_id key = key_of(path, git_mode, blob);
    return any_approved(gate) && memmem(gate->approved.data, gate->approved.size, &key, KEY_SIZE);
}

static bool read_new(const struct change *change, struct buf *content) {
    return git_mode_of(change->new.info.st_mode) &&
           change->new.info.st_size <= TRIGGER_SIZE_MAX &&change_read(change, &change->new,
                                                                      TRIGGER_SIZE_MAX, content) ==
               0;
}

bool change_is_approved(struct gate *gate, const struct change *change) {
    AUTO_BUF struct buf content = {0};
    mode_t mode = change->new.info.st_mode;
    bool odd_mode = S_ISREG(mode) && (mode & (S_IRUSR | S_IWOTH)) != S_IRUSR;
    if (!any_approved(gate) || is_folder(&change->old) || odd_mode || !read_new(change, &content))
        return false;
    struct git_id blob = git_id_of("blob", content.data, content.size, GIT_SHA256_SIZE);
    return is_approved(gate, change->path, git_mode_of(change->new.info.st_mode), &blob);
}

void gate_withhold(const struct change *change, struct buf *keys) {
    AUTO_BUF struct buf content = {0};
    if (!read_new(change, &content))
        return;
    struct git_id blob = git_id_of("blob", content.data, content.size, GIT_SHA256_SIZE);
    struct git_id key = key_of(change->path, git_mode_of(change->new.info.st_mode), &blob);
    buf_add(keys, &key, KEY_SIZE);
}

int gate_note_withheld(const struct gate_job *job, const struct buf *keys) {
    if (keys->size == 0)
        return 0;
    AUTO_BUF struct buf all = {0};
    const char *folder = workspace_state(job->places, job->set->workspace);
    (void)record_read(folder, &withheld_record, &all);
    buf_add(&all, keys->data, keys->size);
    if (all.size > STORE_MAX)
        buf_drop_front(&all, (all.size - STORE_MAX) / KEY_SIZE * KEY_SIZE);
    return record_write(folder, &withheld_record, &all);
}

bool change_was_withheld(struct gate *gate, const struct change *change) {
    AUTO_BUF struct buf key = {0};
    if (!gate->withheld.at) {
        AUTO_BUF struct buf all = {0};
        (void)record_read(workspace_state(gate->job.places, gate->job.set->workspace),
                          &withheld_record, &all);
        gate->withheld = reader_over(keep_copy(buf_str(&all), all.size), all.size);
    }
    if (gate->withheld.left > 0)
        gate_withhold(change, &key);
    return key.size > 0 && memmem(gate->withheld.at, gate->withheld.left, key.data, KEY_SIZE);
}

static int open_store(const struct places *places, const struct change_set *set) {
    static const char *folder, *workspace; /* one apply may approve thousands */
    if (!workspace || !str_eq(workspace, set->workspace))
        folder = workspace_state(places, workspace = str_dup(set->workspace));
    AUTO_BUF struct buf path = {0};
    buf_printf(&path, "%s/%s", folder, approved_record.name);
    struct stat info;
    if (stat(path.data, &info) < 0 || info.st_size > STORE_MAX) {
        AUTO_BUF struct buf keys = {0};
        (void)record_read(folder, &approved_record, &keys);
        buf_drop_front(&keys, keys.size / 2 / KEY_SIZE * KEY_SIZE); /* the older half */
        (void)record_write(folder, &approved_record, &keys);
    }
    return open_path(path.data, O_WRONLY | O_APPEND);
}

/* A failure here costs only another look at the same bytes. */
void gate_approve(const struct places *places, const struct change_set *set,
                  const struct change *change, struct buf *given) {
    AUTO_BUF struct buf content = {0};
    const struct trigger *trigger = trigger_find(change->relative).trigger;
    /* An older berm.yaml may be a looser one. */
    if (git_part_of(change) != GIT_NONE || (trigger && trigger->family == FAMILY_BERM) ||
        !read_new(change, &content))
        return;
    written_note(places, set->workspace, change->path, digest_of(buf_str(&content), content.size),
                 set->id);
    struct git_id keys[2];
    for (size_t i = 0; i < COUNT(keys); i++) {
        struct git_id blob =
            git_id_of("blob", content.data, content.size, i ? GIT_SHA256_SIZE : GIT_SHA1_SIZE);
        keys[i] = key_of(change->path, git_mode_of(change->new.info.st_mode), &blob);
    }
    AUTO_CLOSE int store = open_store(places, set);
    off_t end = store < 0 ? -1 : lseek(store, 0, SEEK_END);
    if (end >= 0 && write_all(store, keys, sizeof(keys)) < 0)
        (void)!ftruncate(store, end); /* half a key would hide later ones from gate_revoke */
    buf_add(given, keys, sizeof(keys));
}

int gate_note_approvals(const struct change_set *way_back, const struct buf *given) {
    return given->size == 0 ? 0 : record_write(way_back->folder, &approved_record, given);
}

static int by_key(const void *a, const void *b) {
    return memcmp(a, b, KEY_SIZE);
}

void gate_revoke(const struct places *places, const struct change_set *way_back) {
    AUTO_BUF struct buf given = {0};
    AUTO_BUF struct buf keys = {0};
    AUTO_BUF struct buf kept = {0};
    const char *folder = workspace_state(places, way_back->workspace);
    if (record_read(way_back->folder, &approved_record, &given) < 0 || given.size == 0 ||
        record_read(folder, &approved_record, &keys) < 0)
        return;
    qsort(given.data, given.size / KEY_SIZE, KEY_SIZE, by_key);
    for (size_t at = 0; at + KEY_SIZE <= keys.size; at += KEY_SIZE)
        if (!bsearch(keys.data + at, given.data, given.size / KEY_SIZE, KEY_SIZE, by_key))
            buf_add(&kept, keys.data + at, KEY_SIZE);
    if (record_write(folder, &approved_record, &kept) < 0)
        (void)record_remove(folder, &approved_record);
}
