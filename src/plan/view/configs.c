/* Puts projected and redacted config files into the view. */
#include <errno.h>

#include "base/diag.h"
#include "base/fs.h"
#include "plan/steps.h"

enum {
    CONFIG_MAX = 1 << 20,
    CHECKED_MAX = 4 << 20
};

static bool is_visible(void *context, const char *path) {
    return view_shows_host(context, path);
}

static bool is_hidden(void *context, const char *path) {
    const struct view *view = context;
    VEC_EACH (entry, &view->entries)
        if (entry->kind == ENTRY_HIDDEN && entry->origin == FROM_PROTECTION &&
            path_within(path, entry->path))
            return true;
    return false;
}

void plan_configs(struct plan *plan) {
    struct projection_request request = {
        .workspace = plan->workspace,
        .cwd = plan->cwd,
        .places = plan->places,
        .redactor = &plan->redactor,
        .is_visible = is_visible,
        .is_hidden = is_hidden,
        .context = &plan->view,
    };
    project_configs(&request, &plan->projection);
    VEC_EACH (file, &plan->projection.files) {
        const char *why = str_fmt("%s%s", shown(file->why ? file->why : "config"),
                                  file->redacted ? "; secrets removed" : "");
        if (file->kind == PROJECTED_FOLDER)
            (void)view_add_host(&plan->view, ENTRY_READ, FROM_CONFIG, file->path, why);
        else
            view_add(&plan->view,
                     (struct view_entry){
                         .kind = file->kind == PROJECTED_FILE ? ENTRY_FILE : ENTRY_LINK,
                         .origin = FROM_CONFIG,
                         .path = file->path,
                         .why = why,
                         .content = file->content,
                         .size = file->size,
                         .mode = file->mode,
                         .off_disk = file->filled,
                     });
    }
}

int read_to_check(struct plan *plan, const char *path, struct buf *text) {
    size_t limit = plan->bytes_checked < CHECKED_MAX ? CONFIG_MAX : 0;
    int error = read_file_no_links(AT_FDCWD, path, limit, text);
    plan->bytes_checked += text->size;
    return error;
}

bool redact_in_view(struct plan *plan, enum entry_origin origin, const char *path,
                    const char *like) {
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf clean = {0};
    bool filled = false;
    int error = read_to_check(plan, path, &text);
    if (error == -ENOENT || error == -ENOTDIR || error == -ELOOP || error == -EBADFD)
        return false;
    if (error < 0) {
        view_hide(&plan->view, origin, path,
                  str_fmt("could not be checked for secrets: %s", strerror(-error)));
        return true;
    }
    if (!redact_as(&plan->redactor, path, like ? like : path, buf_str(&text), text.size, &clean,
                   &filled))
        return false;
    view_add(&plan->view, (struct view_entry){.kind = ENTRY_FILE,
                                              .origin = origin,
                                              .path = path,
                                              .why = "secrets removed",
                                              .content = buf_keep(&clean),
                                              .size = clean.size,
                                              .mode = 0644,
                                              .off_disk = filled});
    return true;
}
