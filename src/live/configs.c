/* Each config has a folder named by the digest of its path:
 *
 *   good/NAME   the last good version       next/NAME   the one being judged
 *   users       exists if the user's version was ever the good one */
#include <errno.h>
#include <sha2.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fs.h"
#include "landing/copy.h"
#include "live/parts.h"

static int open_store(const struct warden *warden, const char *path, const char *part, bool make) {
    char digest[SHA256_DIGEST_STRING_LENGTH];
    AUTO_BUF struct buf folder = {0};
    buf_printf(&folder, "%s/%s/%s", warden->custody.folder,
               SHA256Data((const uint8_t *)path, strlen(path), digest), part);
    int dir = open_no_links(AT_FDCWD, folder.data, O_PATH | O_DIRECTORY, 0);
    if (dir != -ENOENT || !make)
        return dir;
    for (char *end = folder.data + strlen(warden->custody.folder); *end;) {
        end = strchrnul(end + 1, '/');
        char cut = *end;
        *end = '\0';
        (void)mkdir(folder.data, S_IRWXU);
        *end = cut;
    }
    return open_no_links(AT_FDCWD, folder.data, O_PATH | O_DIRECTORY, 0);
}

static int store(const struct warden *warden, const char *path, const char *part) {
    AUTO_BUF struct buf content = {0};
    struct stat info;
    int error = read_file_no_links(AT_FDCWD, path, CONFIG_MAX, &content);
    if (error < 0 || lstat(path, &info) < 0)
        return error < 0 ? error : -errno;
    AUTO_CLOSE int dir = open_store(warden, path, part, true);
    const char *name = strrchr(path, '/') + 1;
    (void)unlinkat(dir, name, 0);
    error = dir < 0 ? dir : create_file(dir, name, S_IRUSR, buf_str(&content), content.size);
    if (error < 0) {
        (void)unlinkat(dir, name, 0);
        return error;
    }
    info.st_mode |= S_IRUSR;
    (void)dress_like(dir, name, &info);
    return take_fd(&dir);
}

void config_remember(const struct warden *warden, const char *path) {
    AUTO_CLOSE int dir = store(warden, path, "good");
    (void)create_file(dir, "../users", S_IRUSR, "", 0);
}

int config_earlier(const struct warden *warden, const char *path, bool *is_users) {
    int dir = open_store(warden, path, "good", false);
    *is_users = faccessat(dir, "../users", F_OK, 0) == 0;
    return dir;
}

int config_copy(const struct warden *warden, const char *path) {
    return store(warden, path, "next");
}

void config_accept(const struct warden *warden, const char *path) {
    AUTO_CLOSE int next = open_store(warden, path, "next", false);
    AUTO_CLOSE int good = open_store(warden, path, "good", true);
    (void)renameat(next, path_name(path), good, path_name(path));
}

/* With an mtime from before the run, so that the held version is in no conflict with it. */
void config_restore(const struct warden *warden, const char *path) {
    AUTO_CLOSE int good = open_store(warden, path, "good", false);
    AUTO_BUF struct buf content = {0};
    struct stat info;
    if (good < 0 || read_file_no_links(good, path_name(path), CONFIG_MAX, &content) < 0 ||
        fstatat(good, path_name(path), &info, 0) < 0)
        return;
    AUTO_CLOSE int file = open_no_links(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR);
    if (file < 0 || write_all(file, buf_str(&content), content.size) < 0)
        return;
    if (geteuid() == 0)
        (void)!fchown(file, info.st_uid, info.st_gid);
    (void)fchmod(file, info.st_mode & ACCESSPERMS);
    if (nanoseconds(info.st_mtim) > warden->custody.since)
        info.st_mtim = (struct timespec){(warden->custody.since / 1000000000) - 1, 0};
    (void)futimens(file, (struct timespec[]){info.st_atim, info.st_mtim});
}
