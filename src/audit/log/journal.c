#include "audit/log/journal.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

#include "audit/log/chain.h"
#include "audit/log/fields.h"
#include "base/fs.h"
#include "base/path.h"

/* An event is written at once, so that a crash loses nothing. Only in a burst do events wait. */
enum {
    BURST_EVENTS = 32,
    BURST_MS = 100,
    WAITING_MAX = 64 << 10,
    TAIL_SIZE = 512 << 10 /* more than any line */
};

static struct journal {
    bool open, lost;
    int fd, error;
    const char *id;
    struct loop *loop;
    struct timer flush;
    struct chain chain;
    struct buf waiting;
    uint64_t size;
    int64_t burst_start;
    unsigned burst_events;
    void (*copy)(const char *lines, size_t size);
} journal;

const char *logs_folder(const struct places *places) {
    return path_join(places->state, "logs");
}

const char *log_path(const struct places *places, const char *id) {
    return path_join(logs_folder(places), id);
}

/* After a failed write, the next line must start afresh: a reader then sees the break. */
static void flush(struct timer *timer) {
    (void)timer;
    struct buf *waiting = &journal.waiting;
    if (waiting->size == 0)
        return;
    int error = journal.lost ? write_all(journal.fd, "\n", 1) : 0;
    if (error == 0)
        error = write_all(journal.fd, waiting->data, waiting->size);
    journal.lost = error < 0;
    journal.error = journal.error ? journal.error : error;
    journal.size += waiting->size;
    if (journal.copy)
        journal.copy(waiting->data, waiting->size);
    buf_resize(waiting, 0);
}

int journal_create(const struct places *places, const char *id, struct loop *loop) {
    const char *path = log_path(places, id);
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
    int fd = open(path, flags, S_IRUSR | S_IWUSR);
    if (fd < 0 && errno == ENOENT && (mkdir(logs_folder(places), S_IRWXU) == 0 || errno == EEXIST))
        fd = open(path, flags, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    (void)flock(fd, LOCK_EX);
    journal =
        (struct journal){.open = true, .fd = fd, .id = id, .loop = loop, .flush.expired = flush};
    return 0;
}

/* A run that is ending lets go at once. A live one, whose held changes can be applied, does not. */
static int lock_soon(int fd) {
    for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; tries++)
        if (errno != EWOULDBLOCK || tries == 100 || usleep(5000) < 0)
            return -1;
    return 0;
}

int journal_reopen(const struct places *places, const char *id) {
    AUTO_CLOSE int fd = open(log_path(places, id), O_RDWR | O_APPEND | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || lock_soon(fd) < 0 || fstat(fd, &info) < 0 ||
        lseek(fd, info.st_size > TAIL_SIZE ? info.st_size - TAIL_SIZE : 0, SEEK_SET) < 0)
        return -errno;
    AUTO_BUF struct buf tail = {0};
    int error = read_all(fd, TAIL_SIZE, &tail);
    if (error < 0)
        return error;
    journal = (struct journal){.open = true, .fd = take_fd(&fd), .id = id};
    const char *text = buf_str(&tail);
    const char *end = memrchr(text, '\n', tail.size);
    journal.lost = tail.size > 0 && end != text + tail.size - 1;
    if (end && end - text >= CHAIN_TAIL)
        (void)chain_follow(&journal.chain, end - CHAIN_TAIL, CHAIN_TAIL);
    return 0;
}

bool journal_is_open(void) {
    return journal.open;
}

uint64_t journal_size(void) {
    return journal.size + journal.waiting.size;
}

void journal_copy_to(void (*copy)(const char *lines, size_t size)) {
    journal.copy = copy;
}

void journal_add(const char *type, const struct buf *fields) {
    if (!journal.open)
        return;
    int saved = errno;
    struct buf *out = &journal.waiting;
    size_t start = out->size;
    int64_t now = wall_ms();
    buf_add_str(out, "{\"time\":\"");
    add_time(out, now);
    buf_add_byte(out, '"');
    field_word(out, "type", type);
    field_word(out, "run", journal.id);
    buf_add(out, fields->data, fields->size);
    chain_seal(&journal.chain, out, start);

    if (now < journal.burst_start || now >= journal.burst_start + BURST_MS) {
        journal.burst_start = now;
        journal.burst_events = 0;
    }
    if (++journal.burst_events <= BURST_EVENTS || out->size >= WAITING_MAX)
        flush(NULL);
    else if (journal.loop && !journal.flush.due)
        loop_after(journal.loop, &journal.flush, BURST_MS);
    errno = saved;
}

int journal_close(void) {
    if (!journal.open)
        return 0;
    flush(NULL);
    if (journal.loop)
        loop_cancel(journal.loop, &journal.flush);
    close_fd(&journal.fd);
    buf_free(&journal.waiting);
    journal.open = false;
    return journal.error;
}
