#include "audit/log/fold.h"

#include <string.h>

#include "audit/log/fields.h"
#include "audit/table.h"

enum {
    KINDS_MAX = 2048,   /* of each family; all further kinds share one count */
    LIKENESS_MAX = 512, /* of a longer one, only the end counts */
    NEW_MEGABYTES = 8,  /* beyond a family's own, for the first of each kind */
    HELD_BYTES_MAX = 4 << 20,
    FIRST_PAUSE_MS = 1000, /* between counts; it doubles while the flood lasts */
    LAST_PAUSE_MS = 3600 * 1000,
};

static const struct rule {
    const char *type;
    uint64_t alike;     /* how many that are alike are logged whole */
    uint64_t megabytes; /* past this much for the family, only the first of each kind is */
    const char *first, *second;
} rules[FOLD_FAMILIES] = {
    [FOLD_EXEC] = {"exec", 50000, 48, NULL, NULL},
    [FOLD_END] = {"end", 100000, 4, NULL, NULL},
    [FOLD_DNS] = {"dns", 100, 1, NULL, NULL},
    [FOLD_CONNECT] = {"connect", 1000, 4, NULL, NULL},
    [FOLD_BLOCKED] = {"connect", 100, 1, NULL, NULL},
    [FOLD_CLOSE] = {"close", 1000, 4, "sent", "received"},
    [FOLD_MALFORMED] = {"malformed", 10, 1, NULL, NULL},
    [FOLD_CREDENTIAL] = {"credential", 10, 1, NULL, NULL},
    [FOLD_WRITE] = {"write", 100, 1, "size", NULL},
    [FOLD_CHANGE] = {"change", 200, 1, "more", NULL},
    [FOLD_LIMIT] = {"limit", 100, 1, NULL, NULL},
    [FOLD_NESTED] = {"nested", 1000, 1, NULL, NULL},
};

struct kind {
    uint64_t whole, folded;
    struct amounts amounts;
    struct buf fields; /* of the first one that was folded */
};

static struct folding {
    struct loop *loop;
    struct timer timer;
    int64_t pause;
    size_t held_bytes;
    struct pile {
        struct table kinds;
        struct kind rest;
        uint64_t bytes;
    } piles[FOLD_FAMILIES];
} folding;

static void write_event(const struct rule *rule, struct buf *fields, struct amounts amounts) {
    if (rule->first)
        field_number(fields, rule->first, amounts.first);
    if (rule->second)
        field_number(fields, rule->second, amounts.second);
    journal_add(rule->type, fields);
}

static void write_count(const struct rule *rule, struct kind *kind, bool mixed) {
    if (kind->folded == 0)
        return;
    field_number(&kind->fields, "count", kind->folded);
    if (mixed)
        field_flag(&kind->fields, "mixed", true);
    write_event(rule, &kind->fields, kind->amounts);
    buf_free(&kind->fields);
    *kind = (struct kind){.whole = kind->whole};
}

static void write_counts(struct timer *timer) {
    (void)timer;
    for (size_t family = 0; family < FOLD_FAMILIES; family++) {
        TABLE_EACH (row, &folding.piles[family].kinds)
            write_count(&rules[family], row->value, false);
        write_count(&rules[family], &folding.piles[family].rest, true);
    }
    folding.held_bytes = 0;
    folding.pause = folding.pause < LAST_PAUSE_MS ? folding.pause * 2 : folding.pause;
}

void fold_begin(struct loop *loop) {
    folding.loop = loop;
    folding.timer.expired = write_counts;
    folding.pause = FIRST_PAUSE_MS;
}

static struct kind *kind_of(struct pile *pile, const char *likeness) {
    size_t length = strlen(likeness);
    likeness += length > LIKENESS_MAX ? length - LIKENESS_MAX : 0;
    struct kind *kind = table_claim(&pile->kinds, likeness, sizeof(*kind), KINDS_MAX);
    return kind ? kind : &pile->rest;
}

static void count(struct kind *kind, struct amounts amounts) {
    kind->folded++;
    kind->amounts.first += amounts.first;
    kind->amounts.second += amounts.second;
    if (folding.loop && !folding.timer.due)
        loop_after(folding.loop, &folding.timer, folding.pause);
}

bool fold_absorbs(enum fold_family family, const char *likeness, struct amounts amounts) {
    struct pile *pile = &folding.piles[family];
    struct kind *kind = kind_of(pile, likeness);
    if (kind->folded > 0)
        count(kind, amounts);
    return kind->folded > 0;
}

void fold_add(enum fold_family family, const char *likeness, const struct buf *fields,
              struct amounts amounts) {
    const struct rule *rule = &rules[family];
    struct pile *pile = &folding.piles[family];
    struct kind *kind = kind_of(pile, likeness);
    bool has_room = pile->bytes < rule->megabytes << 20;
    bool is_new = kind->whole == 0 && pile->bytes < (rule->megabytes + NEW_MEGABYTES) << 20;
    if (is_new || (has_room && (kind == &pile->rest || kind->whole < rule->alike))) {
        AUTO_BUF struct buf whole = {0};
        buf_add(&whole, fields->data, fields->size);
        uint64_t before = journal_size();
        write_event(rule, &whole, amounts);
        pile->bytes += journal_size() - before;
        kind->whole++;
        return;
    }
    if (kind->folded == 0 && folding.held_bytes > HELD_BYTES_MAX)
        kind = &pile->rest;
    if (kind->folded == 0) {
        buf_add(&kind->fields, fields->data, fields->size);
        folding.held_bytes += fields->size;
    }
    count(kind, amounts);
}

void fold_end(void) {
    write_counts(NULL);
    if (folding.loop)
        loop_cancel(folding.loop, &folding.timer);
    ARRAY_EACH (pile, folding.piles)
        table_free(&pile->kinds);
    folding = (struct folding){0};
}
