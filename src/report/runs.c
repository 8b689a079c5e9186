#include "report/runs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "audit/log/journal.h"
#include "base/diag.h"
#include "base/fs.h"
#include "report/reader.h"

enum {
    COMMAND_MAX = 300,
    STRIDE = 16 << 10,
    OVERLAP = 8 << 10, /* more than an exit event takes */
    TAIL_MAX = 4 << 20,
};

void run_take_start(struct logged_run *run, const struct json_object *start) {
    AUTO_BUF struct buf command = {0};
    add_command(&command, start, COMMAND_MAX);
    run->command = buf_keep(&command);
    run->started = event_time(start);
    run->workspace = str_dup(event_text(start, "workspace"));
    run->policy = event_words(start, "policy");
}

void run_take_exit(struct logged_run *run, const struct json_object *exit) {
    run->ended = true;
    run->running = false;
    run->code = event_number(exit, "code");
    run->ms = event_number(exit, "ms");
}

/* The log spells a byte that is not UTF-8 as shown() does. */
bool run_was_in(const struct logged_run *run, const char *workspace) {
    return str_eq(shown(run->workspace), shown(workspace));
}

const char *run_state(const struct logged_run *run) {
    if (run->ended)
        return str_fmt("exit %" PRIu64, run->code);
    return run->running ? "running" : "cut off";
}

const char *local_time_text(int64_t milliseconds) {
    char text[32] = "";
    time_t seconds = (time_t)(milliseconds / 1000);
    struct tm local;
    if (localtime_r(&seconds, &local))
        (void)strftime(text, sizeof(text), "%F %T", &local);
    return str_dup(text);
}

/* From the end, since changes that were applied later follow it. */
static void find_exit(int fd, off_t size, struct logged_run *run) {
    static const char mark[] = "Z\",\"type\":\"exit\"";
    static char block[STRIDE + OVERLAP + 1];
    for (off_t at = size; at > 0 && size - at < TAIL_MAX && !run->ended;) {
        at = at > STRIDE ? at - STRIDE : 0;
        ssize_t got = pread(fd, block, STRIDE + OVERLAP, at);
        char *found = got > 0 ? memmem(block, (size_t)got, mark, strlen(mark)) : NULL;
        const char *start = found ? memrchr(block, '{', (size_t)(found - block)) : NULL;
        if (!start)
            continue;
        block[got] = '\0';
        *strchrnul(found, '\n') = '\0';
        struct json_object *exit = json_tokener_parse(start);
        if (exit)
            run_take_exit(run, exit);
        json_object_put(exit);
    }
}

static void add_run(const struct places *places, const char *id, logged_runs *runs) {
    struct log_reader reader;
    struct stat info;
    if (log_open(places, id, &reader) < 0)
        return;
    reader.quiet = true;
    if (fstat(reader.fd, &info) == 0 && S_ISREG(info.st_mode)) {
        struct logged_run run = {.id = shown(id),
                                 .started = (int64_t)info.st_mtime * 1000,
                                 .workspace = "?",
                                 .command = "(the start of its log is damaged)",
                                 .running = log_is_running(reader.fd)};
        if (log_next(&reader) && event_is(log_event(&reader), "start"))
            run_take_start(&run, reader.event);
        else if (run.running)
            run.command = "(starting)";
        find_exit(reader.fd, info.st_size, &run);
        VEC_PUSH(runs, run);
    }
    log_close(&reader);
}

static int by_start(const void *a, const void *b) {
    const struct logged_run *first = a;
    const struct logged_run *second = b;
    return (first->started > second->started) - (first->started < second->started);
}

logged_runs runs_logged(const struct places *places) {
    logged_runs runs = {0};
    AUTO_CLOSEDIR DIR *dir = opendir(logs_folder(places));
    for (struct dirent *entry; dir && (entry = dir_next(dir));)
        add_run(places, entry->d_name, &runs);
    if (runs.at)
        qsort(runs.at, runs.count, sizeof(*runs.at), by_start);
    return runs;
}

static strings ids_starting(const struct places *places, const char *prefix) {
    strings ids = {0};
    AUTO_CLOSEDIR DIR *dir = opendir(logs_folder(places));
    for (struct dirent *entry; dir && *prefix && (entry = dir_next(dir));)
        if (str_after(entry->d_name, prefix))
            VEC_PUSH(&ids, shown(entry->d_name));
    return ids;
}

int run_find(const struct places *places, const char *name, const char *workspace,
             const char **id) {
    strings ids = ids_starting(places, name ? name : "");
    *id = ids.count == 1 ? ids.at[0] : NULL;
    logged_runs runs = *id ? (logged_runs){0} : runs_logged(places);
    const char *session = str_fmt("session %s", name ? name : "");
    const char *unplaced = NULL;
    VEC_EACH (run, &runs) {
        if (name ? strings_have(&run->policy, session) : run_was_in(run, workspace)) {
            *id = run->id;
            unplaced = NULL;
        } else if (!name && str_eq(run->workspace, "?") && !run->running) {
            unplaced = run->id;
        }
    }
    if (unplaced)
        say("the log of run %s is damaged, and does not say its workspace\nread it: berm log %s",
            unplaced, unplaced);
    if (*id)
        return 0;
    if (ids.count > 1)
        return fail("'%s' fits several runs: %s\ngive more of the ID", shown(name),
                    strings_join(&ids, ", "));
    if (name)
        return fail("no run has the ID '%s'\nthey are listed by: berm runs --all", shown(name));
    return fail("nothing has been run in %s\nother runs are listed by: berm runs",
                shown(workspace));
}
