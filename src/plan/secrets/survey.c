#include "plan/secrets/survey.h"

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/path.h"
#include "catalog/credentials.h"
#include "catalog/toolchains.h"
#include "configs/secrets/redact.h"

/* A change in the same clock tick as the listing would leave the same ctime. Some filesystems
 * count in whole seconds, or two. */
static const int64_t fine_tick_ns = 20000000;
static const int64_t coarse_tick_ns = 2000000000;

typedef typeof(((struct survey *)0)->folders) folder_list;

static int64_t nanoseconds(struct timespec time) {
    return (time.tv_sec * 1000000000LL) + time.tv_nsec;
}

static bool is_dependency_folder(const char *name) {
    for (const char *const *row = dependency_folders; *row; row++)
        if (str_eq(*row, name))
            return true;
    return false;
}

bool survey_cannot_list(const struct stat *folder) {
    return folder->st_uid == geteuid() && geteuid() != 0 &&
           (folder->st_mode & (S_IRUSR | S_IXUSR)) == S_IXUSR;
}

static bool is_find(const struct dirent *entry, bool in_env_folder) {
    if (str_eq(entry->d_name, ".git") || entry->d_type == DT_SOCK)
        return true;
    return (entry->d_type == DT_REG || entry->d_type == DT_LNK) &&
           (in_env_folder || is_secret_file_name(entry->d_name) || redact_wants(entry->d_name));
}

static void list_folder(int workspace, struct survey_folder *folder, size_t room) {
    AUTO_CLOSEDIR DIR *dir = open_dir_no_links(workspace, folder->path);
    bool in_env_folder = strstr(str_fmt("/%s/", folder->path), "/" ENV_FOLDER "/");
    if (!dir)
        folder->changed = 0;
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (is_find(entry, in_env_folder)) {
            if (folder->finds.count <= SURVEY_FILES)
                VEC_PUSH(&folder->finds, str_dup(entry->d_name));
        } else if (entry->d_type == DT_DIR && !is_dependency_folder(entry->d_name)) {
            if (folder->subfolders.count < room)
                VEC_PUSH(&folder->subfolders, str_dup(entry->d_name));
            else
                folder->cut = true;
        }
    }
    if (folder->subfolders.count > 1)
        qsort(folder->subfolders.at, folder->subfolders.count, sizeof(char *), strings_order);
}

/* The walk's order rarely changes, so the stored folder is nearly always at the same place. */
static const struct survey_folder *stored_folder(const folder_list *stored, size_t place,
                                                 const char *path) {
    for (size_t i = 0; i < stored->count; i++) {
        const struct survey_folder *folder = &stored->at[(place + i) % stored->count];
        if (str_eq(folder->path, path))
            return folder;
    }
    return NULL;
}

struct survey_file *survey_file_for(struct survey *survey, const char *path) {
    VEC_EACH (file, &survey->files)
        if (str_eq(file->path, path))
            return file;
    if (survey->files.count == SURVEY_FILES) {
        survey->flooded = true;
        return NULL;
    }
    VEC_PUSH(&survey->files, {.path = path, .stamp = ""});
    survey->changed = true;
    return &survey->files.at[survey->files.count - 1];
}

static const char *below(const char *folder, const char *name) {
    return str_eq(folder, ".") ? name : path_join(folder, name);
}

/* Fills `folder` in from the stored listing if that is still good. Returns true if it listed. */
static bool visit(int workspace, struct survey_folder *folder, const struct survey_folder *stored,
                  size_t room) {
    struct stat info;
    struct timespec now;
    if (fstatat(workspace, folder->path, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(info.st_mode))
        return false;
    if (stored && stored->changed == nanoseconds(info.st_ctim) && stored->inode == info.st_ino &&
        (!stored->cut || stored->subfolders.count >= room)) {
        *folder = *stored;
        return false;
    }
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t tick = info.st_ctim.tv_nsec ? fine_tick_ns : coarse_tick_ns;
    bool settled = nanoseconds(now) - nanoseconds(info.st_ctim) > tick;
    folder->changed = settled ? nanoseconds(info.st_ctim) : 0;
    folder->inode = info.st_ino;
    list_folder(workspace, folder, room);
    if (survey_cannot_list(&info))
        VEC_PUSH(&folder->finds, "");
    return true;
}

static int depth_of(const char *path) {
    int depth = !str_eq(path, ".");
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

/* Breadth first, over at most `limit` folders and those in `always`. Returns true if it was cut. */
static bool walk(struct survey *survey, int workspace, const folder_list *stored, size_t limit,
                 const strings *always, folder_list *walked) {
    bool cut = false;
    VEC_PUSH(walked, {.path = "."});
    for (size_t next = 0, extra = 0; next < walked->count; next++) {
        struct survey_folder folder = walked->at[next];
        size_t room = limit > walked->count ? limit - walked->count : 0;
        bool too_deep = depth_of(folder.path) >= SURVEY_DEPTH;
        if (visit(workspace, &folder, stored_folder(stored, next, folder.path),
                  too_deep ? 0 : room))
            survey->changed = true;
        walked->at[next] = folder;
        VEC_EACH (name, &folder.finds)
            survey_file_for(survey, below(folder.path, *name));
        for (size_t i = 0; !too_deep && i < folder.subfolders.count && i < room; i++)
            VEC_PUSH(walked, {.path = below(folder.path, folder.subfolders.at[i])});
        cut = cut || (!too_deep && (folder.cut || folder.subfolders.count > room));
        for (; next + 1 == walked->count && extra < always->count; extra++)
            if (!stored_folder(walked, 0, always->at[extra]))
                VEC_PUSH(walked, {.path = always->at[extra]});
    }
    return cut;
}

/* Only the finds are kept: the listings would stay resident, in init too, for the whole run. */
static void search_in_full(struct survey *survey, int workspace) {
    AUTO_BUF struct buf paths = {0};
    struct survey full = {0};
    const void *mark = keep_mark();
    survey->full_cut = walk(&full, workspace, &(folder_list){0}, SURVEY_FULL_FOLDERS, &(strings){0},
                            &(folder_list){0});
    VEC_EACH (file, &full.files)
        buf_add(&paths, file->path, strlen(file->path) + 1);
    keep_release(mark);
    for (size_t at = 0; at < paths.size; at += strlen(paths.data + at) + 1)
        survey_file_for(survey, str_dup(paths.data + at));
    survey->flooded = survey->flooded || full.flooded;
    survey->searched_at = time(NULL);
    survey->changed = true;
}

void survey_run(struct survey *survey, const char *cwd, enum survey_effort effort) {
    AUTO_CLOSE int workspace = open_no_links(AT_FDCWD, survey->workspace, O_PATH | O_DIRECTORY, 0);
    strings on_the_way = {0};
    for (; path_within(cwd, survey->workspace) && !str_eq(cwd, survey->workspace);
         cwd = path_parent(cwd))
        VEC_PUSH(&on_the_way, path_below(cwd, survey->workspace));

    folder_list quick = {0};
    survey->cut =
        walk(survey, workspace, &survey->folders, SURVEY_QUICK_FOLDERS, &on_the_way, &quick);
    survey->folders = quick;

    int64_t age = time(NULL) - survey->searched_at;
    bool due = effort == SURVEY_FULL_IF_DUE && (age < 0 || age >= SURVEY_FULL_SECONDS);
    if (survey->cut && (due || effort == SURVEY_FULL))
        search_in_full(survey, workspace);
}
