#include "plan/view/view.h"

#include <errno.h>
#include <stdlib.h>

static bool is_mount(const struct view_entry *entry) {
    return entry->kind != ENTRY_LINK && entry->kind != ENTRY_FOLDER;
}

void view_add(struct view *view, struct view_entry entry) {
    entry.length = strlen(entry.path);
    VEC_EACH (earlier, &view->entries) {
        if (earlier->length != entry.length || !str_eq(earlier->path, entry.path))
            continue;
        bool wins = is_mount(&entry) != is_mount(earlier) ? is_mount(&entry)
                    : entry.origin != earlier->origin
                        ? entry.origin > earlier->origin
                        : entry.kind == ENTRY_HIDDEN ||
                              (entry.kind == ENTRY_WRITE && earlier->kind == ENTRY_READ);
        if (wins)
            *earlier = entry;
        return;
    }
    VEC_PUSH(&view->entries, entry);
}

int view_add_host(struct view *view, enum entry_kind kind, enum entry_origin origin,
                  const char *path, const char *why) {
    struct view_entry entry = {.kind = kind, .origin = origin, .path = path, .why = why};
    if (lstat(path, &entry.source) < 0)
        return -errno;
    if (S_ISLNK(entry.source.st_mode))
        return -ELOOP;
    view_add(view, entry);
    return 0;
}

void view_add_links(struct view *view, const path_links *links, enum entry_origin origin) {
    VEC_EACH (link, links)
        view_add(view, (struct view_entry){.kind = ENTRY_LINK,
                                           .origin = origin,
                                           .path = link->path,
                                           .content = link->target});
}

void view_hide(struct view *view, enum entry_origin origin, const char *path, const char *why) {
    view_add(view,
             (struct view_entry){.kind = ENTRY_HIDDEN, .origin = origin, .path = path, .why = why});
}

void view_pin(struct view *view, const char *path) {
    VEC_PUSH(&view->pins, path);
}

const struct view_entry *view_at(const struct view *view, const char *path) {
    const struct view_entry *deepest = NULL;
    size_t length = strlen(path);
    VEC_EACH (entry, &view->entries) {
        /* Planning asks this hundreds of times, and the length alone rules out most entries. */
        size_t end = entry->length;
        if (end > length || (end > 1 && end < length && path[end] != '/'))
            continue;
        if (is_mount(entry) && (!deepest || end > deepest->length) &&
            memcmp(path, entry->path, end) == 0)
            deepest = entry;
    }
    return deepest;
}

bool view_shows_host(const struct view *view, const char *path) {
    return entry_is_host(view_at(view, path));
}

static int by_path(const void *a, const void *b) {
    return strcmp(((const struct view_entry *)a)->path, ((const struct view_entry *)b)->path);
}

static int by_path_reversed(const void *a, const void *b) {
    return strcmp(*(const char *const *)b, *(const char *const *)a);
}

static bool has_effect(const struct view_entry *entry, const struct view_entry *container) {
    if (container && !S_ISDIR(container->source.st_mode) && entry_is_host(container))
        return false;
    switch (entry->kind) {
    case ENTRY_HIDDEN:
        return entry_is_host(container);
    case ENTRY_LINK:
    case ENTRY_FOLDER:
        return !entry_is_host(container);
    case ENTRY_READ:
    case ENTRY_WRITE:
        /* A socket is reachable only through a grant of its own. */
        return !container || container->kind != entry->kind || S_ISSOCK(entry->source.st_mode) ||
               entry->layer || (entry->idmapped && !container->idmapped) ||
               (entry->overlay && !container->overlay);
    default:
        return true;
    }
}

static bool is_hidden_by_user(const struct view *view, const struct view_entry *entry) {
    VEC_EACH (other, &view->entries)
        if (other != entry && other->kind == ENTRY_HIDDEN && other->origin == FROM_PROTECTION &&
            path_within(entry->path, other->path))
            return true;
    return false;
}

/* Otherwise one run could move a hidden file's folder to where the next run does not look. */
static void pin_with_parents(struct view *view, const char *path) {
    for (; !str_eq(path, "/"); path = path_parent(path)) {
        struct view_entry *tree = (struct view_entry *)view_at(view, path);
        if (tree && tree->kind == ENTRY_WRITE && !str_eq(tree->path, path))
            strings_add_once(&tree->pins, path);
    }
}

void view_finish(struct view *view) {
    qsort(view->entries.at, view->entries.count, sizeof(*view->entries.at), by_path);
    struct view kept = {0};
    VEC_EACH (entry, &view->entries) {
        const struct view_entry *container = view_at(&kept, entry->path);
        entry->in_layer = entry->in_layer && container && container->gated;
        entry->covers_host = entry_is_host(container) && !entry->in_layer;
        if (has_effect(entry, container) && !is_hidden_by_user(view, entry))
            VEC_PUSH(&kept.entries, *entry);
    }
    VEC_EACH (entry, &kept.entries)
        if (entry->covers_host)
            pin_with_parents(&kept, entry->path);
    VEC_EACH (path, &view->pins)
        pin_with_parents(&kept, *path);
    VEC_EACH (entry, &kept.entries)
        if (entry->pins.count > 1)
            qsort(entry->pins.at, entry->pins.count, sizeof(*entry->pins.at), by_path_reversed);
    *view = kept;
}
