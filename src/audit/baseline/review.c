#include "audit/baseline/review.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "audit/events.h"
#include "audit/log/fields.h"
#include "audit/log/journal.h"
#include "audit/wording.h"
#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"

static const char *review_folder(const struct places *places) {
    return path_join(places->state, "review");
}

const char *review_path(const struct places *places, const char *id) {
    return path_join(review_folder(places), id);
}

int review_create(const struct places *places, const char *id, const struct baseline *baseline) {
    (void)mkdir(review_folder(places), S_IRWXU);
    AUTO_CLOSE int file =
        open(review_path(places, id), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0 || flock(file, LOCK_EX) < 0)
        return errno == EPERM ? -EACCES : -errno;
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, BASELINE_HEADER);
    baseline_print_heading(baseline, &text);
    buf_add_str(&text, "run");
    for (enum measure measure = 0; measure < MEASURES; measure++)
        buf_printf(&text, " %" PRIu64, baseline_usual(baseline, measure));
    int error = review_add(file, text.data);
    return error < 0 ? error : take_fd(&file);
}

int review_add(int file, const char *line) {
    AUTO_BUF struct buf text = {0};
    buf_printf(&text, "%s\n", line);
    return write_all(file, text.data, text.size);
}

bool review_waits(const struct places *places, const char *id) {
    return access(review_path(places, id), F_OK) == 0;
}

/* A lookup that led to a new destination is part of that anomaly. */
static bool is_implied(const struct baseline *lines, const char *line) {
    const char *name = str_after(line, "lookup ");
    TABLE_EACH (row, &lines->facts) {
        const char *destination = name ? str_after(row->name, "destination ") : NULL;
        const char *port = destination ? str_after(destination, name) : NULL;
        if (port && *port == ':')
            return true;
    }
    return false;
}

static void list_anomalies(struct review *review) {
    const struct baseline *lines = &review->lines;
    TABLE_EACH (row, &lines->facts) {
        if (is_implied(lines, row->name))
            continue;
        AUTO_BUF struct buf message = {0};
        add_fact_message(&message, row->name);
        size_t length = strcspn(row->name, " ");
        VEC_PUSH(&review->anomalies, {.kind = keep_copy(row->name, length),
                                      .value = row->name + length + 1,
                                      .message = buf_keep(&message)});
    }
    for (enum measure measure = 0; measure < MEASURES; measure++) {
        uint64_t figure = lines->most[measure];
        uint64_t usual = baseline_usual(lines, measure);
        if (figure > 0)
            VEC_PUSH(&review->anomalies, {measure_names[measure], NULL, figure, usual,
                                          figure_message(measure, figure, usual)});
    }
}

static struct review read_review(const struct places *places, const char *id) {
    struct review review = {.id = str_dup(id)};
    const char *path = review_path(places, id);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_BUF struct buf text = {0};
    struct stat info;
    baselines list = {0};
    if (file >= 0 && fstat(file, &info) == 0) {
        review.time = info.st_mtime;
        review.running = flock(file, LOCK_SH | LOCK_NB) < 0;
        if (read_all(file, BASELINE_FILE_MAX, &text) == 0 &&
            baselines_parse(path, &text, &list) >= 0 && list.count > 0)
            review.lines = list.at[0];
    }
    list_anomalies(&review);
    if (review.anomalies.count == 0)
        VEC_PUSH(
            &review.anomalies,
            {.kind = "damaged",
             .value = path,
             .message = "the record of its anomalies is damaged; its log may still have them"});
    return review;
}

static int by_time(const void *a, const void *b) {
    const struct review *first = a;
    const struct review *second = b;
    return (first->time > second->time) - (first->time < second->time);
}

reviews reviews_waiting(const struct places *places) {
    reviews list = {0};
    AUTO_CLOSEDIR DIR *dir = opendir(review_folder(places));
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        VEC_PUSH(&list, read_review(places, entry->d_name));
    if (list.at)
        qsort(list.at, list.count, sizeof(*list.at), by_time);
    return list;
}

static int clear(const struct places *places, const char *id, const char *decision) {
    if (unlink(review_path(places, id)) < 0)
        return errno == ENOENT ? 0 : fail("cannot remove %s: %m", shown(review_path(places, id)));
    if (audit_resume(places, id) == 0) {
        AUTO_BUF struct buf fields = {0};
        field_word(&fields, "decision", decision);
        journal_add("review", &fields);
        audit_suspend();
    }
    return 0;
}

static bool is_covered(const struct review *review, const struct baseline *by) {
    const struct baseline *lines = &review->lines;
    if (review->running || !lines->command || !str_eq(lines->command, by->command) ||
        !str_eq(lines->workspace, by->workspace) || !str_eq(lines->folder, by->folder) ||
        str_eq(review->anomalies.at[0].kind, "damaged"))
        return false;
    TABLE_EACH (row, &lines->facts)
        if (!table_find(&by->facts, row->name))
            return false;
    for (enum measure measure = 0; measure < MEASURES; measure++)
        if (lines->most[measure] > baseline_bound(by, measure))
            return false;
    return true;
}

static void take_lines(struct baseline *baseline, const struct buf *lines) {
    strings each = str_split(buf_str(lines), '\n');
    VEC_EACH (line, &each)
        (void)baseline_take(baseline, *line);
}

static int add_to_stored(const struct places *places, const struct buf *lines,
                         struct baseline *baseline) {
    AUTO_CLOSE int file = baseline_open(places, baseline);
    int error = file < 0 ? file : baseline_append(places, baseline, file, lines);
    if (error < 0)
        return fail_errno(error, "cannot add to the baseline %s: %m",
                          shown(baseline_path(places, baseline)));
    take_lines(baseline, lines);
    return 0;
}

static int add_to_export(const char *path, const struct buf *lines, struct baseline *baseline) {
    baselines list = {0};
    if (baselines_import(path, &list) < 0)
        return -1;
    struct baseline *found = baselines_find(&list, baseline);
    AUTO_BUF struct buf text = {0};
    if (found) {
        take_lines(found, lines);
        baselines_export(&list, &text);
        found->workspace = baseline->workspace;
        *baseline = *found;
        found->facts = (struct table){0};
    }
    baselines_free(&list);
    if (!baseline_is_ready(baseline))
        return fail("%s has no baseline for that run's command", shown(path));
    int error = replace_file(AT_FDCWD, path, 0666, text.data, text.size);
    return error < 0 ? fail_errno(error, "cannot write %s: %m", shown(path)) : 0;
}

int review_accept(const struct places *places, const struct review *review, const char *given,
                  const reviews *all, strings *cleared) {
    if (!review->lines.command)
        return fail("the record of this run's anomalies is damaged, so they cannot be accepted\n"
                    "to clear it: berm review --dismiss %s",
                    shown(review->id));
    struct baseline added = review->lines;
    added.runs = 0;
    AUTO_BUF struct buf lines = {0};
    baseline_print_body(&added, &lines);
    struct baseline now = {
        .workspace = added.workspace, .command = added.command, .folder = added.folder};
    int result = given ? add_to_export(given, &lines, &now) : add_to_stored(places, &lines, &now);
    if (result == 0)
        result = clear(places, review->id, "accepted");
    VEC_EACH (other, all)
        if (result == 0 && review_waits(places, other->id) && is_covered(other, &now) &&
            (result = clear(places, other->id, "accepted")) == 0)
            VEC_PUSH(cleared, other->id);
    table_free(&now.facts);
    return result;
}

int review_dismiss(const struct places *places, const struct review *review) {
    return clear(places, review->id, "dismissed");
}
