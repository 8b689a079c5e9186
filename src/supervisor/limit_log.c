#include "supervisor/limit_log.h"

#include "audit/events.h"

const struct limit_words limit_words[LIMIT_KINDS] = {
    [LIMIT_MEMORY] = {"memory", "its memory limit"},
    [LIMIT_TIME] = {"time", "its time limit"},
    [LIMIT_DISK] = {"disk", "its disk limit"},
    [LIMIT_PIDS] = {"pids", NULL},
    [LIMIT_CPUS] = {"cpus", NULL},
};

const char *const limit_actions[] = {
    [ACTION_GREW] = "grew",
    [ACTION_WARNED] = "warned",
    [ACTION_REFUSED] = "refused",
    [ACTION_STOPPED] = "stopped",
};

void log_limit(const struct limiter *limiter, enum limit_kind kind, const char *action,
               uint64_t value, const char *text) {
    AUTO_BUF struct buf message = {0};
    const char *end = strstr(text, ADVICE);
    for (const char *at = text; *at && at != end; at++) {
        if (*at != '\n') {
            buf_add_byte(&message, *at);
            continue;
        }
        buf_add_str(&message, at > text && at[-1] == ':' ? " " : "; ");
        at += strspn(at + 1, " ");
    }
    audit_limit(&(struct audit_limit){limit_words[kind].name, action, buf_str(&message), value,
                                      .max = limiter->limits.of[kind].max});
}

void log_sample(const struct board *board) {
    audit_sample(&(struct audit_usage){.memory = board->memory,
                                       .temporary = board->temporary,
                                       .cpu_ms = board->cpu_ms,
                                       .disk = board->disk});
}

/* The kernel's own figures cover what no sample caught: the largest process, and all CPU time. */
void log_peaks(const struct limiter *limiter) {
    const struct board *board = &limiter->board;
    const struct rusage *used = &limiter->sandbox->used;
    uint64_t cpu_ms = (uint64_t)(((used->ru_utime.tv_sec + used->ru_stime.tv_sec) * 1000) +
                                 ((used->ru_utime.tv_usec + used->ru_stime.tv_usec) / 1000));
    audit_peaks(&(struct audit_usage){
        .memory = most(board->memory_peak, (uint64_t)used->ru_maxrss << 10),
        .temporary = most(board->temporary_peak, board->temporary),
        .cpu_ms = most(board->cpu_ms, cpu_ms),
        .disk = most(board->disk_peak, board->disk),
    });
}
