#include "agent/merge.h"

#include "changes/lines.h"
#include "configs/secrets/agent_redact.h"

enum {
    /* Either side is hostile, and comparing takes more than linear time. */
    TEXT_MAX = 256 << 10,
    ITEMS_MAX = 500,
};

static bool has_item(json_object *list, json_object *item) {
    for (size_t i = 0; i < json_object_array_length(list); i++)
        if (json_object_equal(json_object_array_get_idx(list, i), item))
            return true;
    return false;
}

static bool is_short_list(json_object *value) {
    return json_object_is_type(value, json_type_array) &&
           json_object_array_length(value) <= ITEMS_MAX;
}

/* As sets, which suits lists of permissions. */
static json_object *merge_lists(json_object *base, json_object *other, json_object *winner) {
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < json_object_array_length(winner); i++) {
        json_object *item = json_object_array_get_idx(winner, i);
        if (!base || !has_item(base, item) || has_item(other, item))
            json_object_array_add(list, json_object_get(item));
    }
    for (size_t i = 0; i < json_object_array_length(other); i++) {
        json_object *item = json_object_array_get_idx(other, i);
        if (!(base && has_item(base, item)) && !has_item(winner, item))
            json_object_array_add(list, json_object_get(item));
    }
    return list;
}

struct member {
    json_object *value;
    bool exists; /* null is a value too */
};

static struct member member_of(json_object *object, const char *key) {
    struct member member = {0};
    member.exists = json_object_object_get_ex(object, key, &member.value);
    return member;
}

static bool same_member(struct member a, struct member b) {
    return a.exists == b.exists && json_object_equal(a.value, b.value);
}

static json_object *merge_objects(json_object *base, json_object *other, json_object *winner,
                                  bool *clean);

static void merge_member(json_object *into, const char *key, json_object *const sides[3],
                         bool *clean) {
    struct member base = member_of(sides[0], key);
    struct member other = member_of(sides[1], key);
    struct member winner = member_of(sides[2], key);
    struct member taken = same_member(winner, base) ? other : winner;
    if (!same_member(winner, base) && !same_member(other, base) && !same_member(other, winner)) {
        if (json_object_is_type(other.value, json_type_object) &&
            json_object_is_type(winner.value, json_type_object)) {
            json_object_object_add(into, key,
                                   merge_objects(base.value, other.value, winner.value, clean));
            return;
        }
        if (is_short_list(other.value) && is_short_list(winner.value) &&
            (!base.value || is_short_list(base.value))) {
            json_object_object_add(into, key, merge_lists(base.value, other.value, winner.value));
            return;
        }
        *clean = false;
    }
    if (taken.exists)
        json_object_object_add(into, key, json_object_get(taken.value));
}

static json_object *merge_objects(json_object *base, json_object *other, json_object *winner,
                                  bool *clean) {
    json_object *merged = json_object_new_object();
    json_object *const sides[] = {base, other, winner};
    json_object_iter at;
    json_object_object_foreachC(winner, at) merge_member(merged, at.key, sides, clean);
    json_object_object_foreachC(other, at) {
        if (!member_of(winner, at.key).exists)
            merge_member(merged, at.key, sides, clean);
    }
    return merged;
}

/* Replaces the base's lines from `start` up to `end`. */
struct change {
    size_t start, end;
    const char *text;
};
typedef VEC(struct change) changes;

static void add_with_newline(struct buf *out, const struct buf *text) {
    buf_add(out, buf_str(text), text->size);
    if (text->size > 0 && text->data[text->size - 1] != '\n')
        buf_add_byte(out, '\n');
}

static changes changes_from(const struct buf *base, const struct buf *text) {
    AUTO_BUF struct buf ended = {0};
    add_with_newline(&ended, text);
    struct line_edits edits;
    lines_compare(base, &ended, &edits);
    changes list = {0};
    for (size_t i = 0, line = 0; i < edits.count; i++, line++) {
        AUTO_BUF struct buf added = {0};
        size_t start = line;
        for (; i < edits.count && edits.at[i].mark != ' '; i++)
            if (edits.at[i].mark == '+')
                buf_add(&added, edits.at[i].text, edits.at[i].size);
            else
                line++;
        if (line > start || added.size > 0)
            VEC_PUSH(&list, {start, line, buf_keep(&added)});
    }
    line_edits_free(&edits);
    return list;
}

/* Moves `*rest` on by some lines, and copies them if there is an `out`. */
static void pass_lines(const char **rest, size_t count, struct buf *out) {
    const char *start = *rest;
    for (; count > 0 && **rest; count--)
        *rest = strchr(*rest, '\n') + 1;
    if (out)
        buf_add(out, start, (size_t)(*rest - start));
}

static bool merge_lines(const struct buf *raw_base, const struct buf *other,
                        const struct buf *winner, struct buf *out) {
    AUTO_BUF struct buf base = {0};
    add_with_newline(&base, raw_base);
    changes wins = changes_from(&base, winner), others = changes_from(&base, other);
    const char *rest = buf_str(&base);
    bool clean = true;
    for (size_t w = 0, o = 0, line = 0;;) {
        const struct change *win = w < wins.count ? &wins.at[w] : NULL;
        const struct change *lose = o < others.count ? &others.at[o] : NULL;
        bool same = win && lose && win->start == lose->start && win->end == lose->end &&
                    str_eq(win->text, lose->text);
        if (same || (win && lose && win->start < lose->end && lose->start < win->end)) {
            clean = clean && same;
            o++;
            continue;
        }
        const struct change *next = win && (!lose || win->end <= lose->start) ? win : lose;
        if (!next)
            break;
        ++*(next == win ? &w : &o);
        pass_lines(&rest, next->start - line, out);
        pass_lines(&rest, next->end - next->start, NULL);
        buf_add_str(out, next->text);
        line = next->end;
    }
    buf_add_str(out, rest);
    return clean;
}

static bool is_short_text(const struct buf *text) {
    return text->size <= TEXT_MAX && strlen(buf_str(text)) == text->size;
}

bool merge_settings(const char *name, const struct buf *base, const struct buf *other,
                    const struct buf *winner, struct buf *out) {
    bool clean = bufs_equal(base, other) || bufs_equal(base, winner) || bufs_equal(other, winner);
    if (clean) {
        const struct buf *changed = bufs_equal(base, winner) ? other : winner;
        buf_add(out, buf_str(changed), changed->size);
        return true;
    }
    AUTO_JSON json_object *base_json = json_object_in(base->data, base->size);
    AUTO_JSON json_object *other_json = json_object_in(other->data, other->size);
    AUTO_JSON json_object *winner_json = json_object_in(winner->data, winner->size);
    if (other_json && winner_json) {
        clean = true;
        AUTO_JSON json_object *merged = merge_objects(base_json, other_json, winner_json, &clean);
        json_add_to_buf(merged, out);
        return clean;
    }
    AUTO_BUF struct buf merged = {0};
    bool usable = !other_json && !winner_json && is_short_text(base) && is_short_text(other) &&
                  is_short_text(winner);
    clean = usable && merge_lines(base, other, winner, &merged);
    usable = usable && (!str_ends(name, ".toml") || is_toml(buf_str(&merged)));
    buf_add(out, buf_str(usable ? &merged : winner), usable ? merged.size : winner->size);
    return clean && usable;
}
