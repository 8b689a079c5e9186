/* The login is all that workspaces share, and of its files only the keys that the profile names.
 * It travels both ways, since a refresh token is good only once. */
#include <errno.h>

#include "agent/merge.h"
#include "agent/parts.h"
#include "configs/secrets/agent_redact.h"

/* Beside each file's part of the shared record: the workspace that stored it. */
#define MADE_IN "/%s"

enum {
    LOGIN_MAX = 256 << 10
};

static json_object *part_of(const stored_texts *record, const struct profile_file *file) {
    const struct buf *text = texts_find(record, file->path);
    AUTO_JSON json_object *object = text ? json_object_in(text->data, text->size) : NULL;
    return json_pick(object, &file->keys);
}

/* `whole` is the store's file, or NULL; its other keys stay. */
static int adopt(const struct plan *plan, const struct profile_file *file, json_object *whole,
                 json_object *part) {
    AUTO_JSON json_object *object = whole ? json_object_get(whole) : json_object_new_object();
    json_object *value = NULL;
    VEC_EACH (key, &file->keys)
        if (json_object_object_get_ex(part, *key, &value))
            json_object_object_add(object, *key, json_object_get(value));
        else
            json_object_object_del(object, *key);
    if (json_object_object_length(object) == 0)
        return whole ? store_remove(plan, file->path) : 0;
    AUTO_BUF struct buf text = {0};
    json_add_to_buf(object, &text);
    return store_write(plan, file->path, 0600, &text);
}

struct sharing {
    const struct plan *plan;
    bool running;
    stored_texts shared, last;
    struct buf new_shared, new_last;
    bool shared_changed, last_changed;
    const char *from;
};

static void add_part(struct buf *body, const char *name, json_object *part) {
    const char *text = json_object_to_json_string_ext(part, JSON_C_TO_STRING_PLAIN);
    if (json_object_object_length(part) > 0)
        texts_add(body, name, text, strlen(text));
}

static int share_file(struct sharing *sharing, const struct profile_file *file) {
    const struct plan *plan = sharing->plan;
    AUTO_BUF struct buf text = {0};
    int error = store_read(plan, file->path, &text);
    if (is_own_failure(error))
        return error;
    /* The command could otherwise have berm parse megabytes every second. */
    bool waits = sharing->running && text.size > LOGIN_MAX;
    AUTO_JSON json_object *whole =
        error == 0 && !waits ? json_object_in(text.data, text.size) : NULL;
    AUTO_JSON json_object *own = json_pick(whole, &file->keys);
    AUTO_JSON json_object *last = part_of(&sharing->last, file);
    AUTO_JSON json_object *shared = part_of(&sharing->shared, file);
    const struct buf *made_in = texts_find(&sharing->shared, str_fmt(MADE_IN, file->path));
    const char *maker = made_in ? made_in->data : "";
    bool is_empty = json_object_object_length(own) == 0;
    bool is_readable = (whole || error == -ENOENT) && !(is_empty && sharing->running) &&
                       strlen(json_object_to_json_string(own)) <= LOGIN_MAX;
    bool own_is_new = is_readable && !json_object_equal(own, last);
    bool shared_is_new = !json_object_equal(shared, last);

    bool is_damaged =
        !whole && error != -ENOENT && !sharing->running && json_object_object_length(shared) > 0;

    json_object *agreed = last;
    error = 0;
    /* An agent drops a token that was refreshed elsewhere; that is no logout. */
    if (own_is_new && !(is_empty && shared_is_new)) {
        json_release(&shared);
        agreed = shared = json_object_get(own);
        maker = plan->workspace;
        sharing->shared_changed = true;
    } else if ((shared_is_new && !waits) || is_damaged) {
        agreed = shared;
        if (!whole && text.size > 0)
            error = store_write(plan, str_fmt("%s" SET_ASIDE, file->path), 0600, &text);
        error = error ?: adopt(plan, file, whole, shared);
        if (json_object_object_length(shared) > 0 && !str_eq(maker, plan->workspace))
            sharing->from = maker;
    }
    sharing->last_changed |= agreed != last;
    add_part(&sharing->new_last, file->path, agreed);
    add_part(&sharing->new_shared, file->path, shared);
    if (json_object_object_length(shared) > 0)
        texts_add(&sharing->new_shared, str_fmt(MADE_IN, file->path), maker, strlen(maker));
    return error;
}

int login_share(const struct plan *plan, bool running, char **from) {
    const struct agent_plan *agent = &plan->agent;
    const void *mark = keep_mark();
    struct sharing sharing = {plan, .running = running};
    int error = texts_read(agent->shared, &store_login_record, &sharing.shared)
                    ?: texts_read(agent->store, &store_login_record, &sharing.last);
    VEC_EACH (file, &agent->profile->login)
        error = error ?: share_file(&sharing, file);
    if (error == 0 && sharing.shared_changed)
        error = record_write(agent->shared, &store_login_record, &sharing.new_shared);
    if (error == 0 && sharing.last_changed)
        error = record_write(agent->store, &store_login_record, &sharing.new_last);
    if (sharing.from) {
        free_pointer(from);
        *from = xstrdup(sharing.from);
    }
    buf_free(&sharing.new_shared);
    buf_free(&sharing.new_last);
    keep_release(mark);
    return error;
}
