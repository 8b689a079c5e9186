#include "audit/log/copies.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "audit/log/journal.h"
#include "base/diag.h"
#include "base/fs.h"

enum {
    USER_INFO = 14,           /* syslog's facility and level */
    PATIENCE_US = 200 * 1000, /* for one event */
    WAITING_MS = 1000,        /* for all, and a share of the run's time on top */
    WAITING_SHARE = 10,
};

static struct copy {
    int fd, error;
    size_t lost;
} file = {-1, 0, 0}, system_log = {-1, 0, 0};

static int64_t connected_at, waited_ms;

/* A collector that is stuck holds the run up once, and a slow one only for so long. */
static void send_line(const char *line, size_t size) {
    AUTO_BUF struct buf message = {0};
    buf_printf(&message, "<%d>berm[%d]: %.*s", USER_INFO, getpid(), (int)size, line);
    int64_t start = now_ms();
    bool waits =
        system_log.lost == 0 && waited_ms < WAITING_MS + ((start - connected_at) / WAITING_SHARE);
    ssize_t sent = send(system_log.fd, message.data, message.size + 1,
                        MSG_NOSIGNAL | (waits ? 0 : MSG_DONTWAIT));
    if (sent != (ssize_t)message.size + 1) {
        system_log.error = sent < 0 ? errno : EAGAIN;
        system_log.lost++;
    }
    waited_ms += now_ms() - start;
}

/* One write for whole lines, so that those of several runs do not mix. */
static void copy_lines(const char *lines, size_t size) {
    ssize_t wrote = file.fd >= 0 ? write(file.fd, lines, size) : (ssize_t)size;
    if (wrote != (ssize_t)size)
        file.error = wrote < 0 ? errno : ENOSPC;
    for (const char *at = lines, *end; (end = memchr(at, '\n', (size_t)(lines + size - at)));
         at = end + 1) {
        file.lost += end - lines >= wrote;
        if (system_log.fd >= 0)
            send_line(at, (size_t)(end - at));
    }
}

int copies_to_file(const char *path) {
    file.fd = open_no_links(AT_FDCWD, path, O_WRONLY | O_APPEND | O_CREAT, S_IRUSR | S_IWUSR);
    journal_copy_to(copy_lines);
    return file.fd < 0 ? file.fd : 0;
}

int copies_to_syslog(void) {
    const struct sockaddr_un address = {AF_UNIX, "/dev/log"};
    const struct timeval patience = {.tv_usec = PATIENCE_US};
    const int kinds[] = {SOCK_DGRAM, SOCK_STREAM};
    ARRAY_EACH (kind, kinds) {
        AUTO_CLOSE int fd = socket(AF_UNIX, *kind | SOCK_CLOEXEC, 0);
        if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
            connect(fd, (const struct sockaddr *)&address, sizeof(address)) == 0) {
            system_log.fd = take_fd(&fd);
            connected_at = now_ms();
            journal_copy_to(copy_lines);
            return 0;
        }
        if (errno != EPROTOTYPE)
            break;
    }
    return -errno;
}

static void end_copy(struct copy *copy, const char *name) {
    if (copy->lost > 0)
        say("%zu events did not reach %s: %s\nthe run's own log has them: berm log --json",
            copy->lost, name, strerror(copy->error));
    close_fd(&copy->fd);
    copy->lost = 0;
}

void copies_end(void) {
    end_copy(&file, "the --log-file");
    end_copy(&system_log, "syslog");
}
