#include "audit/programs/exec_call.h"

#include <errno.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"

enum {
    PAGE = 4096,
    PAGES_HELD = 4,
    WORD_MAX = 128 << 10, /* the kernel's limit */
    WORDS_READ_MAX = 64 << 10,
    WORDS_COUNTED_MAX = 1 << 18,
    MISSING_FOLDERS_MAX = 8,
    FOUND_MAX = 256,
};

/* The path, the list and its strings mostly share a page or two, and each read is a system call. */
struct memory {
    const struct notified *call;
    size_t reads;
    int error;
    uint64_t starts[PAGES_HELD];
    char (*pages)[PAGE];
};

/* The bytes from `pointer` to the end of its page, or NULL. */
static const char *bytes_at(struct memory *memory, uint64_t pointer, size_t *size) {
    uint64_t start = pointer - (pointer % PAGE);
    *size = PAGE - (pointer % PAGE);
    for (size_t i = 0; i < PAGES_HELD && i < memory->reads; i++)
        if (memory->starts[i] == start)
            return memory->pages[i] + (pointer % PAGE);
    size_t slot = memory->reads % PAGES_HELD;
    ssize_t got = notified_read(memory->call, start, memory->pages[slot], PAGE);
    if (got != PAGE) {
        memory->error = got < 0 ? (int)got : -EFAULT;
        return NULL;
    }
    memory->reads++;
    memory->starts[slot] = start;
    return memory->pages[slot] + (pointer % PAGE);
}

/* Appends it without its NUL, or as much as could be read. */
static bool read_string_at(struct memory *memory, uint64_t pointer, size_t most, struct buf *out) {
    buf_add(out, "", 0);
    for (size_t total = 0, size = 0; total < most; total += size) {
        const char *bytes = bytes_at(memory, pointer + total, &size);
        if (!bytes)
            return false;
        size_t length = strnlen(bytes, size);
        buf_add(out, bytes, length);
        if (length < size)
            break;
    }
    return true;
}

static bool read_pointer_at(struct memory *memory, uint64_t pointer, uint64_t *value) {
    *value = 0; /* every ABI is little-endian */
    for (size_t done = 0, size = 0; done < memory->call->pointer_size; done += size) {
        const char *bytes = bytes_at(memory, pointer + done, &size);
        if (!bytes)
            return false;
        size = size < memory->call->pointer_size - done ? size : memory->call->pointer_size - done;
        memcpy((char *)value + done, bytes, size);
    }
    return true;
}

static void read_arguments(struct memory *memory, uint64_t list, struct exec_call *exec) {
    size_t count = 0;
    for (uint64_t word = 0; list && exec->missing < WORDS_COUNTED_MAX;
         list += memory->call->pointer_size) {
        if (!read_pointer_at(memory, list, &word))
            exec->missing++;
        if (word == 0)
            break;
        size_t start = exec->words.size;
        if (exec->missing == 0 && start < WORDS_READ_MAX &&
            read_string_at(memory, word, WORD_MAX, &exec->words)) {
            buf_add_byte(&exec->words, '\0');
            count++;
        } else {
            buf_resize(&exec->words, start);
            exec->missing++;
        }
    }
    if (count >= exec->room) {
        exec->room = count + 64;
        exec->argv = xrealloc((void *)exec->argv, exec->room, sizeof(*exec->argv));
    }
    const char *word = exec->words.data;
    for (size_t i = 0; i < count; i++, word += strlen(word) + 1)
        exec->argv[i] = word;
    exec->argv[count] = NULL;
}

int exec_call_root(const struct notified *call) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/root", call->thread);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static int look_up(int root, const char *path, uint64_t resolve) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | resolve};
    long fd = syscall(SYS_openat2, root, path, &how, sizeof(how));
    return fd < 0 ? -errno : (int)fd;
}

/* /proc/self leads nowhere for the supervisor, yet somewhere for the command, and any link may go
 * through it. So a path is missing only if a folder on its way exists and lacks the next name. */
static bool is_missing(int root, const char *path) {
    int error = look_up(root, path, RESOLVE_NO_SYMLINKS);
    if (error != -ELOOP) {
        bool missing = error == -ENOENT || error == -ENOTDIR;
        if (error >= 0)
            close(error);
        return missing && !path_within(path, "/proc");
    }
    AUTO_FREE char *folder = xstrdup(path);
    for (int up = 0; up < MISSING_FOLDERS_MAX; up++) {
        char *slash = strrchr(folder, '/');
        if (!slash)
            return false;
        *slash = '\0';
        AUTO_CLOSE int dir = look_up(root, *folder ? folder : "/", RESOLVE_NO_MAGICLINKS);
        struct statfs system;
        struct stat info;
        if (dir != -ENOENT)
            return dir >= 0 && slash[1] && fstatfs(dir, &system) == 0 &&
                   system.f_type != PROC_SUPER_MAGIC &&
                   fstatat(dir, slash + 1, &info, AT_SYMLINK_NOFOLLOW) < 0 && errno == ENOENT;
    }
    return false;
}

static bool cannot_start(int root, const char *path) {
    AUTO_CLOSE int file = look_up(root, path, RESOLVE_NO_MAGICLINKS);
    struct stat info;
    if (file < 0)
        return (file == -ENOENT || file == -ENOTDIR) && is_missing(root, path);
    return fstat(file, &info) == 0 && (!S_ISREG(info.st_mode) || !(info.st_mode & 0111));
}

/* Puts the thread's folder, or the file of its descriptor, in front. False if that is no path by
 * which the same file is sure to be found. */
static bool make_absolute(const struct notified *call, struct buf *path) {
    int base = call->kind == CALL_EXECVEAT ? (int)call->args[0] : AT_FDCWD;
    char link[64];
    if (base == AT_FDCWD)
        snprintf(link, sizeof(link), "/proc/%d/cwd", call->thread);
    else
        snprintf(link, sizeof(link), "/proc/%d/fd/%d", call->thread, base);
    struct buf whole = {0};
    ssize_t size = readlink(link, buf_reserve(&whole, PATH_MAX), PATH_MAX);
    buf_resize(&whole, size < 0 ? 0 : (size_t)size);
    if (size < 0 && base != AT_FDCWD)
        buf_printf(&whole, "/proc/self/fd/%d", base);
    bool sure = size > 0 && size < PATH_MAX && base == AT_FDCWD && !strstr(whole.data, "(deleted)");
    const char *rest = path->data;
    while (size > 0 && rest[0] == '.' && rest[1] == '/')
        rest += 1 + strspn(rest + 1, "/");
    if (*rest && whole.size > 0 && whole.data[whole.size - 1] != '/')
        buf_add_byte(&whole, '/');
    buf_add_str(&whole, rest);
    buf_free(path);
    *path = whole;
    return sure;
}

int exec_call_read(const struct notified *call, int root, struct exec_call *exec) {
    static char pages[PAGES_HELD][PAGE];
    struct memory memory = {.call = call, .pages = pages};
    const uint64_t *args = call->args + (call->kind == CALL_EXECVEAT);
    buf_resize(&exec->path, 0);
    buf_resize(&exec->words, 0);
    exec->missing = 0;
    if (!read_string_at(&memory, args[0], PATH_MAX, &exec->path))
        return memory.error == -ENOENT ? -ESRCH : memory.error;
    bool sure = exec->path.data[0] == '/' || make_absolute(call, &exec->path);
    if (sure && root >= 0 && !table_find(&exec->found, exec->path.data)) {
        if (cannot_start(root, exec->path.data))
            return -ENOENT;
        (void)table_claim(&exec->found, exec->path.data, 0, FOUND_MAX);
    }
    read_arguments(&memory, args[1], exec);
    return 0;
}

void exec_call_free(struct exec_call *exec) {
    buf_free(&exec->path);
    buf_free(&exec->words);
    table_free(&exec->found);
    free_pointer((void *)&exec->argv);
    *exec = (struct exec_call){0};
}
