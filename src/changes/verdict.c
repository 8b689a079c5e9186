#include "changes/verdict.h"

#include <errno.h>
#include <sha2.h>

#include "base/path.h"
#include "changes/fields.h"
#include "changes/git_state.h"
#include "state/state.h"

enum {
    HOLDS_MAX = 20000,
    NOTED_MAX = 20000,
    SECRET_NAMES_MAX = 1000,
};

static const struct record_type holds_record = {"holds", 1};

static void add_hold(struct verdict *verdict, struct hold hold) {
    if (verdict->holds.count >= HOLDS_MAX) {
        verdict->overflowed = true;
        verdict->everything = "too many of them need a look to list them all";
        return;
    }
    hold.path = str_dup(hold.path);
    VEC_PUSH(&verdict->holds, hold);
    verdict->sorted = false;
}

void verdict_hold(struct verdict *verdict, const char *path, enum hold_kind kind, const char *why) {
    add_hold(verdict, (struct hold){path, why, kind, .is_git_state = false});
}

void verdict_hold_git_state(struct verdict *verdict, const char *git_dir, enum hold_kind kind,
                            const char *why) {
    VEC_EACH (hold, &verdict->holds)
        if (hold->is_git_state && hold->kind == kind && str_eq(hold->path, git_dir))
            return;
    add_hold(verdict, (struct hold){git_dir, why, kind, .is_git_state = true});
}

void verdict_note(struct verdict *verdict, struct noted_trigger trigger) {
    if (verdict->noted.count >= NOTED_MAX) {
        verdict->everything = "too many of them are build files to record them all";
        return;
    }
    trigger.path = str_dup(trigger.path);
    trigger.digest = str_dup(trigger.digest);
    VEC_PUSH(&verdict->noted, trigger);
}

static int in_order(const void *a, const void *b) {
    const struct hold *first = a;
    const struct hold *second = b;
    int order = strcmp(first->path, second->path);
    order = order ? order : first->is_git_state - second->is_git_state;
    return order ? order : (int)first->kind - (int)second->kind;
}

static void sort(struct verdict *verdict) {
    if (verdict->sorted || !verdict->holds.at)
        return;
    struct hold *holds = verdict->holds.at;
    qsort(holds, verdict->holds.count, sizeof(*holds), in_order);
    size_t count = 0;
    for (size_t i = 0; i < verdict->holds.count; i++)
        if (count == 0 || in_order(&holds[count - 1], &holds[i]) != 0)
            holds[count++] = holds[i];
    verdict->holds.count = count;
    verdict->sorted = true;
}

/* The first hold whose path is not less than `path`, or NULL. */
static const struct hold *first_from(struct verdict *verdict, const char *path) {
    sort(verdict);
    size_t low = 0;
    for (size_t high = verdict->holds.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(verdict->holds.at[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low < verdict->holds.count ? &verdict->holds.at[low] : NULL;
}

static const struct hold *find(struct verdict *verdict, const char *path, bool is_git_state) {
    const struct hold *hold = first_from(verdict, path);
    for (; hold && hold < verdict->holds.at + verdict->holds.count && str_eq(hold->path, path);
         hold++)
        if (hold->is_git_state == is_git_state)
            return hold;
    return NULL;
}

const struct hold *verdict_at(struct verdict *verdict, const char *path) {
    return find(verdict, path, false);
}

/* The nearest hold of one form at or above `path`. */
static const struct hold *find_above(struct verdict *verdict, const char *path, bool is_git_state) {
    AUTO_FREE char *copy = xstrdup(path);
    for (char *end = copy + strlen(copy); end && end > copy; end = strrchr(copy, '/')) {
        *end = '\0';
        const struct hold *hold = find(verdict, copy, is_git_state);
        if (hold)
            return hold;
    }
    return NULL;
}

const struct hold *verdict_on(struct verdict *verdict, const struct change *change) {
    if (verdict->holds.count == 0)
        return NULL;
    const struct hold *hold = find_above(verdict, change->path, false);
    return hold || git_part_of(change) != GIT_STATE ? hold
                                                    : find_above(verdict, change->path, true);
}

bool verdict_has_secret(struct verdict *verdict, const struct change *change) {
    bool is_state = git_part_of(change) == GIT_STATE;
    AUTO_FREE char *copy = xstrdup(change->path);
    for (char *end = copy + strlen(copy); end && end > copy; end = strrchr(copy, '/')) {
        *end = '\0';
        for (const struct hold *hold = first_from(verdict, copy);
             hold && hold < verdict->holds.at + verdict->holds.count && str_eq(hold->path, copy);
             hold++)
            if (hold->kind == HOLD_SECRET && (is_state || !hold->is_git_state))
                return true;
    }
    return false;
}

bool verdict_reaches_into(struct verdict *verdict, const char *folder) {
    if (verdict->holds.count == 0)
        return false;
    AUTO_BUF struct buf prefix = {0};
    buf_printf(&prefix, "%s/", folder);
    const struct hold *hold = first_from(verdict, prefix.data);
    return (hold && str_after(hold->path, prefix.data)) || find_above(verdict, folder, true);
}

/* Stands for a path in the record. */
struct alias {
    char text[1 + SHA256_DIGEST_STRING_LENGTH];
};

static struct alias alias_of(const char *path) {
    struct alias alias = {"#"};
    SHA256Data((const uint8_t *)path, strlen(path), alias.text + 1);
    return alias;
}

struct naming {
    struct verdict aliased, *named;
};

static int name_holds(void *context, struct change *change) {
    struct naming *naming = context;
    struct alias alias = alias_of(change->path);
    const struct hold *end = naming->aliased.holds.at + naming->aliased.holds.count;
    for (const struct hold *hold = first_from(&naming->aliased, alias.text);
         hold && hold < end && str_eq(hold->path, alias.text); hold++)
        add_hold(naming->named,
                 (struct hold){change->path, hold->why, hold->kind, hold->is_git_state, true});
    return WALK_ON;
}

/* Through a copy of the set that holds no lock, so that the walk changes nothing. */
static int find_names(struct naming *naming, const struct change_set *set) {
    struct change_set copy = {.folder = set->folder, .dir = -1, .kind = set->kind};
    VEC_EACH (root, &set->roots)
        VEC_PUSH(&copy.roots, {root->path, -1, -1, root->is_git_dir});
    int error = set_open(&copy) ?: set_walk(&copy, &(struct walker){name_holds, NULL, naming});
    set_close(&copy);
    return error;
}

/* A later run of a session can hold something below such a name, without knowing the secret. */
static bool has_secret_name(const strings *known, const char *path) {
    VEC_EACH (name, known)
        if (path_within(path, *name))
            return true;
    return false;
}

int verdict_store(const struct verdict *verdict, const struct change_set *set) {
    strings secret_names = {0};
    VEC_EACH (hold, &verdict->holds)
        if (hold->name_is_secret && secret_names.count < SECRET_NAMES_MAX)
            VEC_PUSH(&secret_names, hold->path);
    AUTO_BUF struct buf body = {0};
    VEC_EACH (hold, &verdict->holds) {
        if (hold->kind == HOLD_CONFLICT || hold->kind == HOLD_STAND_IN)
            continue; /* found afresh each time */
        bool hidden = hold->name_is_secret || has_secret_name(&secret_names, hold->path);
        add_text(&body, hidden ? alias_of(hold->path).text : hold->path);
        add_text(&body, hold->why);
        add_number(&body, hold->kind);
        add_number(&body, hold->is_git_state);
    }
    return record_write(set->folder, &holds_record, &body);
}

int verdict_load(struct verdict *verdict, const struct change_set *set) {
    AUTO_BUF struct buf body = {0};
    int error = record_read(set->folder, &holds_record, &body);
    struct reader reader = reader_over(body.data, body.size);
    struct naming naming = {.named = verdict};
    while (error == 0 && reader.left > 0) {
        struct hold hold = {.path = read_string(&reader)};
        hold.why = take_text(&reader);
        int64_t kind = take_number(&reader);
        hold.kind = (enum hold_kind)kind;
        hold.is_git_state = take_number(&reader) != 0;
        if (reader.failed || kind < 0 || kind > HOLD_UNCHECKED || strcspn(hold.path, "/#") > 0 ||
            !*hold.path)
            return -EBADMSG;
        add_hold(*hold.path == '#' ? &naming.aliased : verdict, hold);
    }
    return naming.aliased.holds.count > 0 ? find_names(&naming, set) : error;
}
