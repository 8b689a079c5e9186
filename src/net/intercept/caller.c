#include "net/intercept/caller.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/fs.h"

enum {
    PROC_FILE_MAX = 1024 * 1024, /* a status file lists every group */
    OPEN_THREAD = O_EXCL,        /* PIDFD_THREAD, from Linux 6.9 */
};

int caller_destination(const struct notified *call, struct endpoint *to) {
    union socket_address address;
    uint32_t claimed = (uint32_t)call->args[2]; /* the kernel reads an int */
    if (claimed < sizeof(address.v4) || claimed > sizeof(struct sockaddr_storage))
        return -EAFNOSUPPORT;
    ssize_t got = notified_read(call, call->args[1], &address,
                                claimed < sizeof(address) ? claimed : sizeof(address));
    if (got < 0)
        return (int)got;
    return endpoint_from_socket_address(&address, (size_t)got, to) ? 0 : -EAFNOSUPPORT;
}

static void read_proc(pid_t thread, const char *name, struct buf *out) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", thread, name);
    (void)read_file(path, PROC_FILE_MAX, out);
}

/* The kernel escapes line ends in the one field that a process chooses. */
static uint64_t status_field(const struct buf *status, const char *label, int base) {
    const char *line = strstr(buf_str(status), label);
    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static pid_t process_of(pid_t thread) {
    AUTO_BUF struct buf status = {0};
    read_proc(thread, "status", &status);
    pid_t process = (pid_t)status_field(&status, "\nTgid:", 10);
    return process > 0 ? process : thread;
}

int caller_descriptor(pid_t thread, int number) {
    AUTO_CLOSE int handle = (int)syscall(SYS_pidfd_open, thread, OPEN_THREAD);
    if (handle < 0)
        handle = (int)syscall(SYS_pidfd_open, process_of(thread), 0);
    int copy = handle < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, handle, number, 0);
    return copy < 0 ? -errno : copy;
}

static bool get_option(int socket, int level, int name, void *value, socklen_t size) {
    return getsockopt(socket, level, name, value, &size) == 0;
}

struct caller_socket caller_socket(int descriptor) {
    struct caller_socket socket = {.kind = SOCKET_OTHER};
    int type = 0;
    uint8_t state = 0; /* the first byte of struct tcp_info */
    if (!get_option(descriptor, SOL_SOCKET, SO_TYPE, &type, sizeof(type)))
        return socket;
    if (type == SOCK_DGRAM)
        socket.kind = SOCKET_DATAGRAM;
    if (type != SOCK_STREAM ||
        !get_option(descriptor, IPPROTO_TCP, TCP_INFO, &state, sizeof(state)) || state != TCP_CLOSE)
        return socket;

    socket.kind = SOCKET_STREAM;
    socket.is_blocking = !(fcntl(descriptor, F_GETFL) & O_NONBLOCK);
    struct timeval timeout;
    if (socket.is_blocking &&
        get_option(descriptor, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) &&
        timeout.tv_sec < INT32_MAX)
        socket.timeout_ms = (timeout.tv_sec * 1000) + ((timeout.tv_usec + 999) / 1000);
    return socket;
}

void caller_program(pid_t thread, char name[PROGRAM_NAME_SIZE]) {
    AUTO_BUF struct buf comm = {0};
    read_proc(process_of(thread), "comm", &comm);
    snprintf(name, PROGRAM_NAME_SIZE, "%.*s", comm.size ? (int)comm.size - 1 : 0, buf_str(&comm));
}

bool caller_has_signal(pid_t thread) {
    AUTO_BUF struct buf status = {0};
    read_proc(thread, "status", &status);
    uint64_t pending =
        status_field(&status, "\nSigPnd:", 16) | status_field(&status, "\nShdPnd:", 16);
    return (pending & ~status_field(&status, "\nSigBlk:", 16)) != 0;
}
