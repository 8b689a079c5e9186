/* A try changes its process for good, and may hang or be killed by a filter, so it gets a child. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/fs.h"
#include "doctor/tries.h"
#include "sandbox/diagnose.h"

enum {
    PATIENCE_S = 60
};

struct answer {
    int result;
    char text[4096];
};

static pid_t start_child(unsigned long namespaces) {
    pid_t pid = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pid >= 0)
        return pid;
    int error = errno;
    return fail_errno(-error, "cannot %s: %m\n%s",
                      namespaces ? "create namespaces" : "start a process",
                      diagnose_namespaces(error));
}

static int map_own_ids(pid_t pid) {
    int error =
        write_text(AT_FDCWD, str_fmt("/proc/%d/setgroups", pid), "deny")
            ?: write_text(AT_FDCWD, str_fmt("/proc/%d/uid_map", pid),
                          str_fmt("%u %u 1", geteuid(), geteuid()))
            ?: write_text(AT_FDCWD, str_fmt("/proc/%d/gid_map", pid),
                          str_fmt("%u %u 1", getegid(), getegid()));
    if (error < 0)
        return fail_errno(error, "cannot map user %u into a namespace: %m\n%s", geteuid(),
                          diagnose_mount(-error));
    return 0;
}

static _Noreturn void answer_parent(int channel, try_function *try, const struct patient *patient) {
    struct answer answer = {0};
    if (channel_receive(channel, &answer.result, sizeof(answer.result), NULL) <= 0)
        _exit(1);
    answer.result = try(patient);
    snprintf(answer.text, sizeof(answer.text), "%s", diag_message());
    _exit(channel_send(channel, &answer, sizeof(answer), NULL) < 0);
}

int try_apart(unsigned long namespaces, try_function *try, const struct patient *patient) {
    int ends[2];
    int error = channel_pair(ends);
    if (error < 0)
        return fail_errno(error, "cannot make a channel: %m");
    AUTO_CLOSE int channel = ends[0];
    AUTO_DISMISS pid_t child = start_child(namespaces);
    if (child == 0) {
        close(channel);
        answer_parent(ends[1], try, patient);
    }
    close(ends[1]);
    if (child < 0 || ((namespaces & CLONE_NEWUSER) && map_own_ids(child) < 0))
        return -1;

    struct answer answer = {0};
    struct timeval patience = {.tv_sec = PATIENCE_S};
    (void)setsockopt(channel, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    (void)channel_send(channel, &answer.result, sizeof(answer.result), NULL);
    ssize_t size = channel_receive(channel, &answer, sizeof(answer), NULL);
    if (size == -EAGAIN)
        return fail("no answer in %d seconds", PATIENCE_S);
    if (size != sizeof(answer))
        return fail("the process that tried it was killed, as by a seccomp filter around berm");
    diag_record("%s", answer.text);
    return answer.result;
}

pid_t bystander_start(unsigned long namespaces) {
    pid_t parent = getpid();
    pid_t pid = start_child(namespaces);
    if (pid == 0) {
        while (getppid() == parent)
            pause();
        _exit(0);
    }
    return pid;
}

void bystander_dismiss(const pid_t *pid) {
    if (*pid > 0 && kill(*pid, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(*pid, NULL, 0));
}
