#include "net/dns/names.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/str.h"
#include "net/hostname.h"

enum {
    SHARING_MAX = 8
};

static struct named_address *find_pair(const struct names *names, const char *name,
                                       const struct address *address) {
    VEC_EACH (pair, names)
        if (address_eq(&pair->address, address) && str_eq(pair->name, name))
            return pair;
    return NULL;
}

static struct named_address *oldest(const struct names *names) {
    VEC_EACH (pair, names)
        if (pair->stale_at != NEVER_STALE)
            return pair;
    return NULL;
}

void names_replace(struct names *names, const char *name, int family) {
    VEC_EACH (pair, names)
        if (address_family(&pair->address) == family && str_eq(pair->name, name))
            pair->is_replaced = true;
}

void names_add(struct names *names, const char *name, const struct address *address,
               int64_t stale_at) {
    struct named_address *old = find_pair(names, name, address);
    if (old && old->stale_at > stale_at)
        stale_at = old->stale_at;
    if (!old && names->count == NAMES_MAX && !(old = oldest(names)))
        return;
    struct named_address pair = {*address, xstrdup(name), .stale_at = stale_at};
    if (old) {
        free(old->name);
        names->count--;
        memmove(old, old + 1, (size_t)(names->at + names->count - old) * sizeof(*old));
    } else {
        names->at = xrealloc(names->at, names->count + 1, sizeof(*names->at));
    }
    names->at[names->count++] = pair;
}

const char *names_find(const struct names *names, const struct address *address) {
    for (size_t i = names->count; i-- > 0;)
        if (address_eq(&names->at[i].address, address))
            return names->at[i].name;
    return NULL;
}

size_t names_alternatives(const struct names *names, const struct address *address,
                          struct address *out, size_t room) {
    const char *sharing[SHARING_MAX];
    size_t shared = 0;
    VEC_EACH (pair, names) {
        if (!address_eq(&pair->address, address))
            continue;
        if (shared == SHARING_MAX)
            return 0;
        sharing[shared++] = pair->name;
    }
    size_t found = 0;
    for (int same_family = 0; shared > 0 && same_family <= 1; same_family++) {
        for (size_t i = names->count; i-- > 0 && found < room;) {
            const struct named_address *pair = &names->at[i];
            bool fits = str_eq(pair->name, sharing[0]) && !address_eq(&pair->address, address) &&
                        (address_family(&pair->address) == address_family(address)) == same_family;
            for (size_t other = 1; fits && other < shared; other++)
                fits = find_pair(names, sharing[other], &pair->address);
            if (fits)
                out[found++] = pair->address;
        }
    }
    return found;
}

void names_free(struct names *names) {
    VEC_EACH (pair, names)
        free(pair->name);
    free(names->at);
    *names = (struct names){0};
}

static void visit_word(const char *word, const struct address *address, name_visitor *visit,
                       void *context) {
    struct hostname name;
    if (word && hostname_parse(word, strlen(word), &name))
        visit(context, name.text, address);
}

void hosts_file_visit(const char *path, name_visitor *visit, void *context) {
    static const char blanks[] = " \t\r\n";
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    AUTO_FREE char *line = NULL;
    for (size_t room = 0; getline(&line, &room, file) > 0;) {
        line[strcspn(line, "#")] = '\0';
        char *rest = NULL;
        const char *first = strtok_r(line, blanks, &rest);
        struct address address;
        if (!first || !address_parse(first, &address))
            continue;
        const char *main_name = strtok_r(NULL, blanks, &rest);
        for (const char *alias; (alias = strtok_r(NULL, blanks, &rest));)
            visit_word(alias, &address, visit, context);
        visit_word(main_name, &address, visit, context);
    }
    fclose(file);
}
