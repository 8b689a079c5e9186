/* A berm that wrongly believes that it is inside runs the command with no sandbox. So every doubt
 * ends in "no": berm then builds a sandbox, which inside a real one fails, and nothing runs. */
#include "inner/outer.h"

#include <errno.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/fs.h"
#include "base/notified.h"

enum {
    TERMS_MAX = 64 << 20,
    UNSEEN = 0, /* the pid of a process outside this PID namespace */
    INIT = 1,
};

static bool has_peer(int channel, pid_t pid) {
    struct ucred peer;
    socklen_t size = sizeof(peer);
    int type = 0;
    socklen_t type_size = sizeof(type);
    return getsockopt(channel, SOL_SOCKET, SO_TYPE, &type, &type_size) == 0 &&
           type == SOCK_SEQPACKET &&
           getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.pid == pid;
}

static int reach_init(void) {
    AUTO_CLOSE int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    bool reached =
        connect(channel, (const struct sockaddr *)&parent_address, sizeof(parent_address)) == 0;
    return reached && has_peer(channel, INIT) ? take_fd(&channel) : -1;
}

/* The kernel knows no such option, and a filter alone can only give 0 or an error. */
static int reach_parent(void) {
    int answer = (int)TEMP_FAILURE_RETRY(prctl(PRCTL_BERM, (long)PARENT_ASK, 0L, 0L, 0L));
    if (answer < 0 && errno == PARENT_UNHEARD)
        return reach_init();
    return answer > STDERR_FILENO && has_peer(answer, UNSEEN) ? answer : -1;
}

static bool maps_one_user(void) {
    AUTO_BUF struct buf map = {0};
    (void)read_file("/proc/self/uid_map", 4096, &map);
    strings numbers = str_split(buf_str(&map), ' ');
    return numbers.count == 3 && str_eq(numbers.at[2], "1\n");
}

static bool has_only_loopback(void) {
    struct ifreq found[16];
    struct ifconf list = {.ifc_len = sizeof(found), .ifc_req = found};
    AUTO_CLOSE int any = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ioctl(any, SIOCGIFCONF, &list) < 0)
        return false;
    for (size_t i = 0; i < (size_t)list.ifc_len / sizeof(*found); i++)
        if (!str_eq(found[i].ifr_name, "lo"))
            return false;
    return true;
}

static bool is_confined(void) {
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 && prctl(PR_GET_SECCOMP) == 2 &&
           maps_one_user() && has_only_loopback();
}

/* Mapped, since every process that asks shares the file's position. */
static bool receive_terms(int channel, struct terms *terms) {
    AUTO_CLOSE_FDS struct channel_fds fds = {0};
    struct stat info;
    char byte = 0;
    if (channel_receive(channel, &byte, 1, &fds) != 1 || fds.count != 1 ||
        fstat(fds.at[0], &info) < 0 || info.st_size > TERMS_MAX)
        return false;
    size_t size = (size_t)info.st_size;
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fds.at[0], 0);
    if (data == MAP_FAILED)
        return false;
    bool good = terms_read(data, size, terms);
    munmap(data, size);
    return good;
}

const struct terms *outer_run(void) {
    static struct terms terms;
    static bool asked;
    static bool found;
    if (!asked) {
        AUTO_CLOSE int channel = reach_parent();
        found = channel >= 0 && is_confined() && receive_terms(channel, &terms);
        asked = true;
    }
    return found ? &terms : NULL;
}

void outer_tell(enum note_kind kind, const char *program, const strings *key_names, int code) {
    struct parent_note note = {.kind = kind, .code = (uint32_t)code};
    if (program && strlen(program) < sizeof(note.program))
        snprintf(note.program, sizeof(note.program), "%s", program);
    snprintf(note.keys, sizeof(note.keys), "%s", strings_join(key_names, " "));
    (void)TEMP_FAILURE_RETRY(prctl(PRCTL_BERM, (long)PARENT_TELL, &note, 0L, 0L));
}
