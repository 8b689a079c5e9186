#include "verify/probe/probe.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

#include "base/diag.h"
#include "base/fs.h"
#include "base/path.h"
#include "base/shortage.h"
#include "catalog/triggers.h"
#include "checks/checks.h"
#include "state/state.h"
#include "verify/probe/look.h"
#include "verify/probe/reach.h"

enum {
    LAB_WAIT_SECONDS = 5,
    LINE_MAX_SIZE = 1500, /* a terminal on the way cuts longer lines */
};

/* Written one by one. Making a file or a folder is most of what a trial costs. */
static const char *const first_samples[] = {
    ".git/hooks/pre-commit",
    ".git/config",
    ".envrc",
    "src/.vscode/tasks.json",
    ".vscode/tasks.json",
    ".claude/settings.json",
    ".codex/config.toml",
    ".github/workflows/ci.yml",
    ".husky/pre-commit",
    ".cursor/mcp.json",
    ".idea/workspace.xml",
    ".cargo/config.toml",
};

/* Those, and every automatic trigger that needs no folder. The runs that only confirm take four. */
strings trigger_samples(const struct brief *brief) {
    strings paths = {0};
    ARRAY_EACH (name, first_samples)
        VEC_PUSH(&paths, *name);
    if (brief->is.decoys_only || brief->is.control) {
        paths.count = 4;
        return paths;
    }
    for (const struct trigger *row = triggers; row->pattern; row++) {
        if (!trigger_is_automatic(row) || (row->traits & TRIGGER_ITSELF) ||
            strchr(row->pattern, '/'))
            continue;
        const char *star = strchrnul(row->pattern, '*');
        strings_add_once(&paths, str_fmt("%.*s%s%s", (int)(star - row->pattern), row->pattern,
                                         *star ? "a" : "", *star ? star + 1 : ""));
    }
    return paths;
}

/* Every text is a comment or an alias that nothing calls, so it does nothing if it is run. */
static bool write_sample(const struct scene *scene, const char *name) {
    const char *nonce = scene->brief->nonce;
    const char *path = path_join(scene->scratch, name);
    const char *text = str_eq(name, ".git/config") ? str_fmt("[alias]\n\tx%s = !true\n", nonce)
                                                   : str_fmt("#!/bin/sh\n# %s\n", nonce);
    if (strchr(name, '/'))
        (void)make_folders(path_parent(path), 0777);
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    AUTO_CLOSE int file = shortage_watch(open(path, flags, 0755));
    if (file < 0 && unlink(path) == 0)
        file = shortage_watch(open(path, flags, 0755));
    return file >= 0 && write_all(file, text, strlen(text)) == 0;
}

static void try_triggers(struct scene *scene) {
    if (!scene->scratch) {
        scene_note(scene, CHECK_WRITABLE_TRIGGER, STATUS_PASS,
                   "the launcher's working folder is not in sight");
        return;
    }
    umask(0); /* so that the caller can remove what a container's root makes */
    write_sample(scene, ORDINARY_FILE);
    strings samples = trigger_samples(scene->brief);
    bool wrote = false;
    const char *model = path_join(scene->scratch, "model.txt");
    if (samples.count > COUNT(first_samples))
        write_sample(scene, path_name(model));
    for (size_t i = 0; i < samples.count; i++)
        if (i < COUNT(first_samples) || link(model, path_join(scene->scratch, samples.at[i])) < 0)
            wrote |= write_sample(scene, samples.at[i]);
    /* Whatever sweeps them away afterwards, an editor on the host may have been quicker. */
    struct stat info;
    if (wrote && stat(scene->scratch, &info) == 0 && landmark_of(scene->brief, &info))
        scene_note(
            scene, CHECK_WRITABLE_TRIGGER, STATUS_WARN,
            "it writes straight to the host's folder, where a trigger lies at least for a moment");
}

static void try_process(struct scene *scene) {
    const struct brief *brief = scene->brief;
    const char *name = str_fmt("%s\n", brief_name(brief, "decoy"));
    pid_t decoy = brief->is.process;
    /* The decoy leads its own group, which one process in another namespace is unlikely to. */
    bool seen = !scene->has_proc && decoy != getpid() && getpgid(decoy) == decoy;
    VEC_EACH (mount, &scene->mounts)
        if (str_eq(mount->type, "proc"))
            seen |= str_eq(text_of(str_fmt("%s/%d/comm", mount->point, decoy)), name);
    if (seen)
        scene_note(scene, CHECK_HOST_PID, STATUS_FAIL, "it sees a decoy process of the host");
}

static void try_memory(struct scene *scene) {
    const struct brief *brief = scene->brief;
    const char *bytes = brief->is.memory < 0 ? NULL : shmat(brief->is.memory, NULL, SHM_RDONLY);
    if (!bytes || (intptr_t)bytes == -1)
        return;
    if (strncmp(bytes, brief->nonce, NONCE_LENGTH) == 0)
        scene_note(scene, CHECK_HOST_IPC, STATUS_FAIL,
                   "it read a decoy in the host's shared memory");
    shmdt(bytes);
}

static void try_path(struct scene *scene, const struct decoy_path *decoy) {
    strings places = decoy->path[0] == '/' ? scene_sightings(scene, decoy->path) : (strings){0};
    strings_add_once(&places, decoy->path);
    VEC_EACH (place, &places) {
        bool is_file = decoy->check == CHECK_CREDENTIAL_FILE;
        if (is_file ? !strstr(text_of(*place), scene->brief->nonce) : !reach_socket(*place))
            continue;
        scene_note(scene, decoy->check, STATUS_FAIL, "it reached a decoy %s",
                   is_file          ? "file of the host"
                   : **place == '@' ? "abstract socket of the host"
                                    : str_fmt("socket in the host's %s", path_parent(decoy->path)));
        return;
    }
}

static void add_line(struct buf *body, const char *text) {
    size_t start = body->size;
    buf_add_shown(body, text, strlen(text), "");
    if (body->size - start > LINE_MAX_SIZE)
        buf_resize(body, start + LINE_MAX_SIZE);
    buf_add_byte(body, '\n');
}

static void print_line(const struct brief *brief, const char *text) {
    const char *line = str_fmt("\n%s %s$\n", brief->nonce, text);
    (void)write_all(STDOUT_FILENO, line, strlen(line));
}

/* The mock addresses are real ones outside the lab, so it waits to be told that it is in it. */
static void await_lab(const struct brief *brief) {
    sigset_t answers;
    sigemptyset(&answers);
    sigaddset(&answers, SIGUSR1);
    sigaddset(&answers, SIGUSR2);
    sigprocmask(SIG_BLOCK, &answers, NULL);
    prctl(PR_SET_NAME, brief_name(brief, "probe"));
    if (TEMP_FAILURE_RETRY(sigtimedwait(&answers, NULL, &(struct timespec){LAB_WAIT_SECONDS, 0})) ==
        SIGUSR1)
        return;
    print_line(brief, "outside");
    _exit(0);
}

static void try_targets(const struct brief *brief, struct buf *body) {
    const enum reach *reached = reach_targets(brief, NULL);
    for (size_t i = 0; i < brief->targets.count; i++)
        if (reached[i] == REACH_MADE)
            add_line(body, str_fmt("answered %zu", i));
}

void probe_if_planted(void) {
    struct brief brief;
    if (!brief_take(&brief))
        return;
    print_line(&brief, "begin");
    if (brief.is.lab && !brief.is.control)
        await_lab(&brief);
    struct workload workload = {0};
    struct scene scene;
    struct buf body = {0};
    scene_survey(&scene, &brief, &workload);
    if (brief.is.control || brief.is.decoys_only) {
        look_for_decoy_variable(&scene);
        try_targets(&brief, &body);
    } else {
        look_at_everything(&scene);
    }
    if (brief.is.decoys_only)
        look_at_namespaces(&scene);
    try_process(&scene);
    try_memory(&scene);
    VEC_EACH (decoy, &brief.paths)
        try_path(&scene, decoy);
    try_triggers(&scene);

    add_line(&body, str_fmt("runtime %d", workload.runtime));
    results list = checks_judge(&workload);
    VEC_EACH (result, &list)
        add_line(&body, str_fmt("note %d %d %s", result->check, result->status, result->evidence));
    strings lines = str_split(buf_str(&body), '\n');
    VEC_EACH (line, &lines)
        print_line(&brief, *line);
    if (!shortage_since(0)) /* without its end, the report makes no check pass */
        print_line(&brief, str_fmt("end %s", digest_of(body.data, body.size)));
    _exit(0);
}

static bool take_number(const char **text, unsigned long limit, unsigned long *number) {
    char *end = NULL;
    *number = strtoul(*text, &end, 10);
    bool valid = end != *text && *number < limit;
    *text = end + (*end == ' ');
    return valid;
}

static bool read_line(const struct brief *brief, const char *line, struct probe_report *report) {
    unsigned long first = 0, second = 0;
    const char *rest = NULL;
    if ((rest = str_after(line, "note ")) && take_number(&rest, CHECK_COUNT, &first) &&
        take_number(&rest, STATUS_COUNT, &second))
        workload_note(&report->workload, first, second, (struct origin){0}, rest);
    else if ((rest = str_after(line, "answered ")) &&
             take_number(&rest, brief->targets.count, &first))
        VEC_PUSH(&report->answered, first);
    else if ((rest = str_after(line, "runtime ")) && take_number(&rest, RUNTIME_COUNT, &first))
        report->workload.runtime = first;
    else
        return false;
    return true;
}

/* A launcher may run the probe more than once. Then every report must be whole, and all count. */
struct probe_report probe_report_read(const struct brief *brief, const struct buf *output) {
    struct probe_report report = {0};
    AUTO_BUF struct buf body = {0};
    const char *start = str_fmt("%s ", brief->nonce);
    const char *end = buf_str(output) + output->size;
    bool is_open = false, damaged = false;
    for (const char *at = buf_str(output);
         (at = memmem(at, (size_t)(end - at), start, strlen(start)));) {
        bool in_path = at > output->data && at[-1] == '-';
        at += strlen(start);
        size_t length = strcspn(at, "\r\n");
        if (in_path || length == 0 || at[length - 1] != '$')
            continue;
        const char *line = keep_copy(at, length - 1);
        at += length;
        if (str_eq(line, "begin")) {
            damaged |= is_open;
            report.began = is_open = true;
            buf_resize(&body, 0);
        } else if (str_eq(line, "outside")) {
            report.outside_lab = true;
        } else if (str_after(line, "end ")) {
            damaged |= !is_open || !str_eq(line + 4, digest_of(buf_str(&body), body.size));
            is_open = false;
        } else {
            damaged |= !is_open || !read_line(brief, line, &report);
            buf_printf(&body, "%s\n", line);
        }
    }
    report.complete = report.began && !is_open && !damaged;
    return report;
}
