#include "audit/baseline/baseline.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/text.h"
#include "state/state.h"

enum {
    RUNS_BEFORE_SHORTENING = 100,
    USUAL_FACTOR = 4,
};
#define FIGURE_MAX (UINT64_C(1) << 56) /* leaves room to multiply */

const char *const measure_names[MEASURES] = {"memory", "temporary", "time"};

/* Small figures vary by large factors. */
static const uint64_t slack[MEASURES] = {128 << 20, 32 << 20, 5000};

void add_spelled(struct buf *out, const char *value) {
    while (*value) {
        size_t length = strcspn(value, "\\");
        buf_add_shown(out, value, length, "");
        buf_add_str(out, value[length] ? "\\x5c" : "");
        value += length + (value[length] != '\0');
    }
    if (out->size > 0 && out->data[out->size - 1] == ' ') { /* editors strip it */
        buf_resize(out, out->size - 1);
        buf_add_str(out, "\\x20");
    }
}

const char *spelled(const char *value) {
    AUTO_BUF struct buf out = {0};
    add_spelled(&out, value);
    return buf_keep(&out);
}

/* Reads " N" `count` times, up to the end. */
static bool take_figures(const char *text, uint64_t *figures, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *end = NULL;
        if (text[0] != ' ' || !isdigit((unsigned char)text[1]) ||
            (figures[i] = strtoull(text, &end, 10)) > FIGURE_MAX)
            return false;
        text = end;
    }
    return *text == '\0';
}

static bool take_most(struct baseline *baseline, const char *text) {
    for (size_t i = 0; i < MEASURES; i++) {
        const char *rest = str_after(text, measure_names[i]);
        uint64_t most = 0;
        if (rest && take_figures(rest, &most, 1)) {
            baseline->most[i] = most > baseline->most[i] ? most : baseline->most[i];
            return true;
        }
    }
    return false;
}

bool baseline_take(struct baseline *baseline, const char *line) {
    const char *rest = NULL;
    uint64_t figures[MEASURES];
    if ((rest = str_after(line, "run")) && take_figures(rest, figures, MEASURES)) {
        memcpy(baseline->recent[baseline->runs++ % RECENT_RUNS], figures, sizeof(figures));
        return true;
    }
    if ((rest = str_after(line, "most ")))
        return take_most(baseline, rest);
    if ((rest = str_after(line, "folder "))) {
        baseline->folder = str_dup(rest);
        return true;
    }
    if (!str_after(line, "program ") && !str_after(line, "destination ") &&
        !str_after(line, "lookup "))
        return false;
    (void)table_claim(&baseline->facts, line, 0, BASELINE_FACTS_MAX);
    return true;
}

static bool has_controls(const char *line, size_t size) {
    for (size_t i = 0; i < size; i++)
        if ((unsigned char)line[i] < ' ')
            return true;
    return false;
}

int baselines_parse(const char *name, const struct buf *text, baselines *list) {
    const char *end = buf_str(text) + text->size;
    const char *workspace = "";
    AUTO_BUF struct buf line = {0};
    size_t number = 0;
    size_t first_damaged = 0;
    int damaged = 0;
    for (const char *at = buf_str(text), *feed; at < end; at = feed ? feed + 1 : end) {
        feed = memchr(at, '\n', (size_t)(end - at));
        size_t size = (size_t)((feed ? feed : end) - at);
        buf_resize(&line, 0);
        while (size > 0 && (at[size - 1] == '\r' || at[size - 1] == ' ' || at[size - 1] == '\t'))
            size--;
        buf_add(&line, at, size);
        bool good = feed && !has_controls(line.data, line.size);
        const char *rest = NULL;
        number++;
        if (str_after(line.data, "berm baseline ") && good) {
            if (!str_eq(line.data, "berm baseline 1"))
                return -EPROTO;
        } else if (good && (rest = str_after(line.data, "workspace "))) {
            workspace = str_dup(rest);
        } else if (good && (rest = str_after(line.data, "command "))) {
            VEC_PUSH(list, {.workspace = workspace, .command = str_dup(rest), .folder = "."});
        } else if (good && line.size > 0 && line.data[0] != '#') {
            good = list->count > 0 && baseline_take(&list->at[list->count - 1], line.data);
        }
        if (!good && damaged++ == 0)
            first_damaged = number;
    }
    if (damaged > 0)
        say("%s:%zu: passed over %d damaged line%s of this baseline", shown(name), first_damaged,
            damaged, damaged == 1 ? "" : "s");
    return damaged;
}

int baselines_import(const char *path, baselines *list) {
    AUTO_BUF struct buf text = {0};
    int error = read_file(path, BASELINE_FILE_MAX, &text);
    if (error < 0 || (error = text_decode(&text)) < 0)
        return fail_errno(error, "cannot read the baseline %s: %m", shown(path));
    buf_add_byte(&text, '\n');
    if (!strstr(text.data, "berm baseline ") || baselines_parse(path, &text, list) < 0 ||
        list->count == 0)
        return fail("%s holds no baseline that berm " BERM_VERSION " can read\n"
                    "write one with: berm baseline -o FILE",
                    shown(path));
    return 0;
}

void baselines_export(const baselines *list, struct buf *out) {
    VEC_EACH (baseline, list) {
        if (!baseline_is_ready(baseline))
            continue;
        struct baseline anywhere = *baseline;
        anywhere.workspace = NULL;
        buf_add_str(out, out->size ? "\n" : BASELINE_HEADER "\n");
        baseline_print_heading(&anywhere, out);
        baseline_print_body(&anywhere, out);
    }
}

struct baseline *baselines_find(const baselines *list, const struct baseline *like) {
    VEC_EACH (baseline, list)
        if (str_eq(baseline->command, like->command) && str_eq(baseline->folder, like->folder))
            return baseline;
    return NULL;
}

void baselines_free(baselines *list) {
    VEC_EACH (baseline, list)
        table_free(&baseline->facts);
    list->count = 0;
}

void baseline_print_heading(const struct baseline *baseline, struct buf *out) {
    if (baseline->workspace)
        buf_printf(out, "workspace %s\n", baseline->workspace);
    buf_printf(out, "command %s\n", baseline->command);
    if (!str_eq(baseline->folder, "."))
        buf_printf(out, "folder %s\n", baseline->folder);
}

static size_t recent_count(const struct baseline *baseline) {
    return baseline->runs < RECENT_RUNS ? baseline->runs : RECENT_RUNS;
}

void baseline_print_body(const struct baseline *baseline, struct buf *out) {
    TABLE_EACH (row, &baseline->facts)
        buf_printf(out, "%s\n", row->name);
    for (size_t i = 0; i < MEASURES; i++)
        if (baseline->most[i] > 0)
            buf_printf(out, "most %s %" PRIu64 "\n", measure_names[i], baseline->most[i]);
    for (size_t i = baseline->runs - recent_count(baseline); i < baseline->runs; i++) {
        const uint64_t *run = baseline->recent[i % RECENT_RUNS];
        buf_printf(out, "run %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", run[0], run[1], run[2]);
    }
}

static int by_value(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

uint64_t baseline_usual(const struct baseline *baseline, enum measure measure) {
    uint64_t figures[RECENT_RUNS] = {0};
    size_t count = recent_count(baseline);
    for (size_t i = 0; i < count; i++)
        figures[i] = baseline->recent[i][measure];
    qsort(figures, count, sizeof(*figures), by_value);
    return figures[count / 2];
}

uint64_t baseline_bound(const struct baseline *baseline, enum measure measure) {
    uint64_t by_usual = (USUAL_FACTOR * baseline_usual(baseline, measure)) + slack[measure];
    uint64_t by_most = baseline->most[measure] + (baseline->most[measure] / 2);
    return by_usual > by_most ? by_usual : by_most;
}

const char *baselines_folder(const struct places *places) {
    return path_join(places->state, "baselines");
}

const char *baseline_path(const struct places *places, const struct baseline *baseline) {
    const char *whose =
        str_fmt("%s\n%s\n%s", baseline->workspace, baseline->command, baseline->folder);
    return str_fmt("%s/%.32s", baselines_folder(places), digest_of(whose, strlen(whose)));
}

/* The file is only ever added to, or replaced whole; both under its lock. */
static bool lock_if_current(int fd, int operation) {
    struct stat info;
    return flock(fd, operation) == 0 && fstat(fd, &info) == 0 && info.st_nlink > 0;
}

static void rewrite(const char *path, int fd, size_t size_read, const struct baseline *baseline) {
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, BASELINE_HEADER);
    baseline_print_heading(baseline, &text);
    baseline_print_body(baseline, &text);
    if (lock_if_current(fd, LOCK_EX | LOCK_NB) && lseek(fd, 0, SEEK_END) == (off_t)size_read)
        (void)replace_file(AT_FDCWD, path, S_IRUSR | S_IWUSR, text.data, text.size);
    (void)flock(fd, LOCK_UN);
}

static int open_file(const char *path) {
    const int flags = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC;
    int fd = open(path, flags, S_IRUSR | S_IWUSR);
    if (fd < 0 && errno == ENOENT) {
        (void)mkdir(path_parent(path), S_IRWXU);
        fd = open(path, flags, S_IRUSR | S_IWUSR);
    }
    return fd < 0 ? -errno : fd;
}

int baseline_open(const struct places *places, struct baseline *baseline) {
    const char *path = baseline_path(places, baseline);
    AUTO_CLOSE int fd = open_file(path);
    AUTO_BUF struct buf text = {0};
    /* The file's name says whose it is, so a damaged heading costs nothing. */
    int error = fd < 0 ? fd : read_all(fd, BASELINE_FILE_MAX, &text);
    if (error < 0)
        return error;
    baselines list = {0};
    VEC_PUSH(&list, *baseline);
    int damaged = baselines_parse(path, &text, &list);
    if (damaged < 0)
        return damaged;
    struct baseline found = list.at[list.count > 1];
    found.workspace = baseline->workspace;
    found.command = baseline->command;
    found.folder = baseline->folder;
    *baseline = found;
    if (damaged > 0 || baseline->runs > RUNS_BEFORE_SHORTENING)
        rewrite(path, fd, text.size, baseline);
    return take_fd(&fd);
}

int baseline_append(const struct places *places, const struct baseline *baseline, int fd,
                    const struct buf *lines) {
    AUTO_CLOSE int reopened = -1;
    for (int attempt = 0; !lock_if_current(fd, LOCK_EX) && attempt < 8; attempt++) {
        close_fd(&reopened);
        if ((fd = reopened = open_file(baseline_path(places, baseline))) < 0)
            return fd;
    }
    AUTO_BUF struct buf text = {0};
    if (lseek(fd, 0, SEEK_END) == 0) {
        buf_add_str(&text, BASELINE_HEADER);
        baseline_print_heading(baseline, &text);
    }
    buf_add(&text, lines->data, lines->size);
    return write_all(fd, text.data, text.size);
}
