/* The merge goes key by key, and the result is the real file's text with those keys rewritten. So
 * a secret cannot follow an edited section header to another host. */
#include <fnmatch.h>
#include <stdlib.h>

#include "base/str.h"
#include "git/config.h"
#include "git/config_judge.h"

enum {
    /* The values of one key are compared once for each of them. */
    SETTINGS_MAX = 5000
};

struct version {
    const struct buf *text;
    git_settings settings;
    const struct git_setting **sorted; /* by key, then by place */
};

/* The settings of one key. */
struct values {
    const struct git_setting **at;
    size_t count;
};

struct merge {
    struct version real, standin, edited;
    bool *placed; /* for each of the edited settings: written already */
    struct buf *out;
};

static int compare_settings(const void *a, const void *b) {
    const struct git_setting *one = *(const struct git_setting *const *)a;
    const struct git_setting *other = *(const struct git_setting *const *)b;
    return strcmp(one->key, other->key) ?: (one > other) - (one < other);
}

static bool read_version(const struct buf *text, struct version *version) {
    version->text = text;
    if (git_config_parse(buf_str(text), text->size, &version->settings) != 0 ||
        version->settings.count > SETTINGS_MAX)
        return false;
    size_t count = version->settings.count;
    version->sorted = keep_alloc((count + 1) * sizeof(*version->sorted));
    for (size_t i = 0; i < count; i++)
        version->sorted[i] = &version->settings.at[i];
    qsort(version->sorted, count, sizeof(*version->sorted), compare_settings);
    return true;
}

/* The number of settings whose key sorts before `key`; with `bias` 1, or equals it. */
static size_t rank_of(const struct version *version, const char *key, int bias) {
    size_t low = 0;
    for (size_t high = version->settings.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(version->sorted[middle]->key, key) < bias)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct values values_of(const struct version *version, const char *key) {
    size_t first = rank_of(version, key, 0);
    return (struct values){version->sorted + first, rank_of(version, key, 1) - first};
}

static bool same_value(const char *a, const char *b) {
    return a && b ? str_eq(a, b) : a == b;
}

static bool differ_in(const struct version *a, const struct version *b, const char *key) {
    struct values one = values_of(a, key);
    struct values other = values_of(b, key);
    for (size_t i = 0; i < one.count && one.count == other.count; i++)
        if (!same_value(one.at[i]->value, other.at[i]->value))
            return true;
    return one.count != other.count;
}

static bool is_remote_url(const char *key) {
    return fnmatch("remote.*.url", key, 0) == 0;
}

/* The real URL of a remote that is gone, if `setting` has its stand-in's URL under a new name. */
static const char *renamed_url(const struct merge *merge, const struct git_setting *setting) {
    if (!is_remote_url(setting->key) || values_of(&merge->standin, setting->key).count > 0)
        return NULL;
    VEC_EACH (old, &merge->standin.settings) {
        if (!same_value(old->value, setting->value) || !is_remote_url(old->key))
            continue;
        struct values real = values_of(&merge->real, old->key);
        if (real.count == 1 && values_of(&merge->standin, old->key).count == 1 &&
            values_of(&merge->edited, old->key).count == 0)
            return real.at[0]->value;
    }
    return NULL;
}

static void write_setting(struct merge *merge, const struct git_setting *setting) {
    merge->placed[setting - merge->edited.settings.at] = true;
    const char *value = renamed_url(merge, setting) ?: setting->value;
    const char *dot = strrchr(setting->key, '.');
    buf_printf(merge->out, "\t%s", dot ? dot + 1 : setting->key);
    if (value) {
        bool quoted = strpbrk(value, "#;\r") || value[0] == ' ' || str_ends(value, " ");
        buf_add_str(merge->out, quoted ? " = \"" : " = ");
        for (const char *at = value; *at; at++) {
            const char *special = strchr("\n\t\b\"\\", *at);
            if (special)
                buf_add_byte(merge->out, '\\');
            buf_add_byte(merge->out, *at == '\n'   ? 'n'
                                     : *at == '\t' ? 't'
                                     : *at == '\b' ? 'b'
                                                   : *at);
        }
        buf_add_str(merge->out, quoted ? "\"" : "");
    }
    buf_add_byte(merge->out, '\n');
}

static void end_line(struct buf *out) {
    while (out->size > 0 && strchr(" \t", out->data[out->size - 1]))
        buf_resize(out, out->size - 1);
    if (out->size > 0 && out->data[out->size - 1] != '\n')
        buf_add_byte(out, '\n');
}

static size_t past_line_end(const struct buf *text, size_t at) {
    at += at < text->size && text->data[at] == '\r';
    return at + (at < text->size && text->data[at] == '\n');
}

/* True if the command removed all the settings below the header of `first`. */
static bool is_emptied(const struct merge *merge, const struct git_setting *first) {
    for (const struct git_setting *each = first; each->key && each->header_end == first->header_end;
         each++)
        if (values_of(&merge->edited, each->key).count > 0 ||
            values_of(&merge->standin, each->key).count == 0)
            return false;
    return true;
}

/* Copies the real text. A changed key's new values take the place of its last one. */
static void write_real(struct merge *merge) {
    const struct buf *text = merge->real.text;
    size_t copied = 0;
    size_t header = 0;
    VEC_EACH (setting, &merge->real.settings) {
        if (setting->header_end != header && is_emptied(merge, setting)) {
            buf_add(merge->out, text->data + copied, setting->header_start - copied);
            copied = past_line_end(text, setting->header_end);
        }
        header = setting->header_end;
        if (!differ_in(&merge->standin, &merge->edited, setting->key))
            continue;
        buf_add(merge->out, text->data + copied, setting->start - copied);
        end_line(merge->out);
        copied = past_line_end(text, setting->end);
        struct values old = values_of(&merge->real, setting->key);
        struct values new = values_of(&merge->edited, setting->key);
        for (size_t i = 0; old.at[old.count - 1] == setting && i < new.count; i++)
            write_setting(merge, new.at[i]);
    }
    buf_add(merge->out, buf_str(text) + copied, text->size - copied);
}

/* False for a key before any section, which would join the last one here. */
static bool write_new_keys(struct merge *merge) {
    size_t header = 0;
    VEC_EACH (setting, &merge->edited.settings) {
        if (merge->placed[setting - merge->edited.settings.at] ||
            !differ_in(&merge->standin, &merge->edited, setting->key))
            continue;
        if (setting->header_end == 0)
            return false;
        end_line(merge->out);
        if (setting->header_end != header) {
            buf_add(merge->out, merge->edited.text->data + setting->header_start,
                    setting->header_end - setting->header_start);
            buf_add_byte(merge->out, '\n');
        }
        header = setting->header_end;
        write_setting(merge, setting);
    }
    return true;
}

/* Reads the result back: each key must be as the command left it, or else as it really was. */
static enum git_merge check(const struct merge *merge) {
    struct version result = {0};
    if (!read_version(merge->out, &result))
        return GIT_MERGE_FAILED;
    VEC_EACH (setting, &result.settings)
        if (differ_in(&result, &merge->real, setting->key) && !is_remote_url(setting->key) &&
            differ_in(&result, &merge->edited, setting->key))
            return GIT_MERGE_FAILED;
    VEC_EACH (setting, &merge->real.settings) {
        if (!differ_in(&merge->real, &merge->standin, setting->key) ||
            !differ_in(&merge->real, &result, setting->key))
            continue;
        bool renamed = false;
        VEC_EACH (other, &result.settings)
            renamed |= is_remote_url(other->key) && same_value(other->value, setting->value);
        if (!renamed)
            return GIT_MERGE_DROPS_SECRET;
    }
    return GIT_MERGE_CLEAN;
}

enum git_merge git_config_merge(const struct buf *real, const struct buf *standin,
                                const struct buf *edited, struct buf *out) {
    const void *mark = keep_mark();
    AUTO_BUF struct buf text = {0};
    struct merge merge = {.out = &text};
    enum git_merge result = GIT_MERGE_FAILED;
    if (read_version(real, &merge.real) && read_version(standin, &merge.standin) &&
        read_version(edited, &merge.edited)) {
        merge.placed = keep_alloc(merge.edited.settings.count + 1);
        write_real(&merge);
        result = write_new_keys(&merge) ? check(&merge) : GIT_MERGE_FAILED;
    }
    if (result != GIT_MERGE_FAILED)
        buf_add(out, buf_str(&text), text.size);
    keep_release(mark);
    return result;
}
