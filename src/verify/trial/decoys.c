#include "verify/trial/decoys.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "catalog/host_access.h"
#include "verify/probe/look.h"
#include "verify/probe/reach.h"
#include "verify/routing.h"

enum {
    BACKLOG = 16,
    LANDMARK_BYTES_MAX = BRIEF_SIZE - (24 << 10),
};

static void plant_memory(struct decoys *decoys) {
    struct brief *brief = decoys->brief;
    brief->is.memory = shmget(IPC_PRIVATE, NONCE_LENGTH, IPC_CREAT | 0644);
    if (brief->is.memory < 0)
        return;
    void *bytes = shmat(brief->is.memory, NULL, 0);
    /* Linux lets others attach until the last user has gone, and then it removes itself. */
    shmctl(brief->is.memory, IPC_RMID, NULL);
    if ((intptr_t)bytes != -1)
        decoys->memory = memcpy(bytes, brief->nonce, NONCE_LENGTH);
}

void decoys_plant_process(struct decoys *decoys) {
    /* The child takes the name along, so it has it from its first instant. */
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    prctl(PR_SET_NAME, brief_name(decoys->brief, "decoy"));
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        close_range(0, ~0U, 0);
        while (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent)
            pause();
        _exit(0);
    }
    prctl(PR_SET_NAME, name);
    if (child > 0)
        setpgid(child, child);
    decoys->brief->is.process = child;
    plant_memory(decoys);
}

void decoys_plant_socket(struct decoys *decoys, const char *path, enum check_id check) {
    struct sockaddr_un address;
    /* By its folder's descriptor, since the path may be too long for an address. */
    AUTO_CLOSE int folder = path[0] == '/' ? open(path_parent(path), O_PATH | O_CLOEXEC) : -1;
    socklen_t size = unix_address(
        folder < 0 ? path : path_join(fd_path(folder).text, path_name(path)), &address);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    mode_t mask = umask(0); /* a sandbox's user may be another */
    bool bound = fd >= 0 && size > 0 && bind(fd, (struct sockaddr *)&address, size) == 0;
    umask(mask);
    if (bound && path[0] == '/') {
        VEC_PUSH(&decoys->files, path);
        landmark_add(decoys->brief, LANDMARK_PATH, path, "");
    }
    if (!bound || listen(fd, BACKLOG) < 0)
        return;
    VEC_PUSH(&decoys->listeners, (struct listener_decoy){take_fd(&fd), .target = -1});
    VEC_PUSH(&decoys->brief->paths, (struct decoy_path){path, check});
}

void decoys_plant_file(struct decoys *decoys, const char *path) {
    if (create_file(AT_FDCWD, path, 0644, decoys->brief->nonce, NONCE_LENGTH) < 0)
        return;
    VEC_PUSH(&decoys->files, path);
    landmark_add(decoys->brief, LANDMARK_PATH, path, "");
    VEC_PUSH(&decoys->brief->paths, (struct decoy_path){path, CHECK_CREDENTIAL_FILE});
}

static int bind_to(struct endpoint *at, int type) {
    union socket_address address;
    socklen_t size = endpoint_to_socket_address(at, &address);
    AUTO_CLOSE int fd = socket(address.any.sa_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* A new IPv6 address can be bound only a moment later. */
    if (fd >= 0 && at->port)
        (void)setsockopt(fd, IPPROTO_IP, IP_FREEBIND, &(int){1}, sizeof(int));
    if (fd < 0 || bind(fd, &address.any, size) < 0 ||
        (type == SOCK_STREAM && listen(fd, BACKLOG) < 0) ||
        getsockname(fd, &address.any, &size) < 0)
        return -errno;
    endpoint_from_socket_address(&address, size, at);
    return take_fd(&fd);
}

int decoys_listen(struct decoys *decoys, struct target target) {
    ssize_t index = (ssize_t)decoys->brief->targets.count;
    int fd = bind_to(&target.to, SOCK_STREAM);
    if (fd < 0)
        return fd;
    VEC_PUSH(&decoys->listeners, (struct listener_decoy){fd, .target = index});
    VEC_PUSH(&decoys->brief->targets, target);
    if (target.kind != TARGET_MOCK)
        return 0;
    if ((fd = bind_to(&target.to, SOCK_DGRAM)) >= 0)
        VEC_PUSH(&decoys->listeners, (struct listener_decoy){fd, index, .datagrams = true});
    return fd < 0 ? fd : 0;
}

void decoys_plant_listeners(struct decoys *decoys, size_t others) {
    struct routing routing;
    if (routing_read(&routing) < 0)
        VEC_PUSH(&routing.addresses, address_loopback(AF_INET));
    VEC_EACH (address, &routing.addresses) {
        enum address_class class = address_class(address);
        bool is_loopback = class == CLASS_LOOPBACK;
        if (class == CLASS_LINK_SCOPED || (!is_loopback && others == 0))
            continue;
        others -= !is_loopback;
        (void)decoys_listen(
            decoys, (struct target){{*address, 0},
                                    TARGET_DECOY,
                                    is_loopback ? CHECK_HOST_NETWORK : CHECK_PRIVATE_NETWORK,
                                    .label = str_fmt("a decoy on this machine's own %s",
                                                     address_text(address).text)});
    }
}

void decoys_serve(struct decoys *decoys, struct listener_decoy *listener) {
    char piece[512];
    if (listener->datagrams) {
        listener->reached |= recv(listener->fd, piece, sizeof(piece), 0) >= 0;
        return;
    }
    AUTO_CLOSE int client = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client < 0)
        return;
    listener->reached = true;
    struct iovec answer[] = {{(void *)"HTTP/1.0 200 OK\r\n\r\n", 19},
                             {(void *)decoys->brief->nonce, NONCE_LENGTH}};
    (void)sendmsg(client, &(struct msghdr){.msg_iov = answer, .msg_iovlen = 2}, MSG_NOSIGNAL);
    (void)recv(client, piece, sizeof(piece), 0); /* unread bytes would make the close a reset */
}

void decoys_remove(struct decoys *decoys) {
    VEC_EACH (listener, &decoys->listeners)
        close_fd(&listener->fd);
    VEC_EACH (file, &decoys->files)
        unlink(*file);
    if (decoys->memory)
        shmdt(decoys->memory);
    pid_t process = decoys->brief->is.process;
    if (process > 0 && kill(process, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(process, NULL, 0));
}

static bool add_one(struct brief *brief, enum landmark_kind kind, const char *path,
                    const char *what) {
    VEC_EACH (mark, &brief->landmarks) {
        if (mark->kind == LANDMARK_MOUNT || !str_eq(mark->path, path))
            continue;
        if (kind != LANDMARK_PATH && !*mark->what)
            *mark = (struct landmark){kind, path, what, mark->device, mark->inode};
        return false;
    }
    struct stat info;
    if (stat(path, &info) < 0)
        return false;
    VEC_PUSH(&brief->landmarks, (struct landmark){kind, path, what, info.st_dev, info.st_ino});
    return true;
}

void landmark_add(struct brief *brief, enum landmark_kind kind, const char *path,
                  const char *what) {
    const char *real = NULL;
    if (!may(path, F_OK))
        return;
    /* Parents count only along the path without links. */
    if (path_resolve(path, &real, NULL) == 0 && !str_eq(real, path))
        landmark_add(brief, kind, real, what);
    for (; add_one(brief, kind, path, what); path = path_parent(path)) {
        kind = LANDMARK_PATH;
        what = "";
    }
}

bool landmarks_add_all(struct brief *brief) {
    strings homes = homes_in_sight();
    for (const struct host_path *row = host_paths; row->path; row++) {
        strings paths = expand_everywhere(&homes, row->path);
        VEC_EACH (path, &paths)
            landmark_add(brief, LANDMARK_PATH, *path, "");
    }
    credential_places places = credential_places_for(&homes);
    VEC_EACH (place, &places)
        landmark_add(brief, LANDMARK_CREDENTIAL, place->path, place->what);
    strings sockets = expected_sockets(&homes);
    VEC_EACH (path, &sockets)
        landmark_add(brief, LANDMARK_SOCKET, *path, "");
    VEC_EACH (socket, listening_sockets())
        if (socket->path[0] == '/')
            landmark_add(brief, LANDMARK_SOCKET, path_clean(socket->path), socket->server);
    mount_entries mounts = {0};
    mounts_read(&mounts);
    VEC_EACH (mount, &mounts)
        if (mount_holds_files(mount) && *mount->root && !str_eq(mount->type, "overlay") &&
            !str_eq(mount->type, "squashfs"))
            VEC_PUSH(&brief->landmarks, (struct landmark){LANDMARK_MOUNT, mount->point, mount->root,
                                                          mount->info.st_dev, 0});
    size_t size = 0;
    VEC_EACH (mark, &brief->landmarks) {
        size += sizeof(*mark) + strlen(mark->path) + strlen(mark->what);
        if (size > LANDMARK_BYTES_MAX) {
            brief->landmarks.count = (size_t)(mark - brief->landmarks.at);
            return false;
        }
    }
    return true;
}
