#include "landing/journal.h"

#include <errno.h>
#include <unistd.h>

#include "base/fs.h"
#include "base/str.h"

#define HEADER "berm journal 1\n"

enum {
    PHASE_AT = sizeof(HEADER) - 1,
    FIRST_STEP = PHASE_AT + 1,
    WRITE_SIZE = 64 << 10,
};

_Static_assert(sizeof(struct step_head) == 64 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "the journal's format");

static off_t size_of(size_t path_size) {
    return (off_t)(sizeof(struct step_head) + path_size + sizeof(uint16_t));
}

int step_journal_create(int dir, struct journal *journal) {
    *journal = (struct journal){
        open_no_links(dir, "journal", O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR),
        PHASE_PLANNING,
        FIRST_STEP,
        {0}};
    buf_printf(&journal->unwritten, HEADER "%c", PHASE_PLANNING);
    return journal->fd < 0 ? journal->fd : 0;
}

static int check_step(void *context, struct step *step) {
    const char *path = step->path;
    bool leaves = *path == '/' || str_eq(path, "..") || str_after(path, "../") ||
                  strstr(path, "/../") || str_ends(path, "/..");
    bool good = step->head.root < *(size_t *)context && step->head.kind <= STEP_FOLDER &&
                step->head.round <= ROUND_GIT_STATE && strlen(path) == step->head.path_size &&
                (*path || step->head.kind == STEP_FOLDER);
    return good && !leaves ? 0 : -EBADMSG;
}

int step_journal_open(int dir, size_t roots, struct journal *journal) {
    *journal = (struct journal){open_no_links(dir, "journal", O_RDWR, 0), PHASE_PLANNING, 0, {0}};
    if (journal->fd < 0)
        return journal->fd == -ENOENT ? 0 : journal->fd;
    char header[FIRST_STEP + 1] = "";
    journal->size = lseek(journal->fd, 0, SEEK_END);
    if (journal->size < 0 || pread(journal->fd, header, FIRST_STEP, 0) < 0)
        return -errno;
    if (journal->size == 0 || header[PHASE_AT] == PHASE_PLANNING)
        return 0;
    if (!str_after(header, HEADER) || !header[PHASE_AT] || !strchr("swfrvu", header[PHASE_AT]))
        return -EBADMSG;
    journal->phase = (enum phase)header[PHASE_AT];
    return step_journal_each(journal, FORWARD, check_step, &roots);
}

void step_journal_close(struct journal *journal) {
    close_fd(&journal->fd);
    buf_free(&journal->unwritten);
}

static int flush(struct journal *journal) {
    int error = write_all(journal->fd, journal->unwritten.data, journal->unwritten.size);
    buf_drop_front(&journal->unwritten, journal->unwritten.size);
    return error;
}

int step_journal_add(struct journal *journal, struct step_head head, const char *path) {
    head.path_size = (uint16_t)strlen(path);
    buf_add(&journal->unwritten, &head, sizeof(head));
    buf_add(&journal->unwritten, path, head.path_size);
    buf_add(&journal->unwritten, &head.path_size, sizeof(head.path_size));
    journal->size += size_of(head.path_size);
    return journal->unwritten.size < WRITE_SIZE ? 0 : flush(journal);
}

/* In place, so it needs no free space on most filesystems. */
static int set_byte(const struct journal *journal, off_t at, char byte) {
    ssize_t wrote = TEMP_FAILURE_RETRY(pwrite(journal->fd, &byte, 1, at));
    return wrote == 1 ? 0 : wrote < 0 ? -errno : -EIO;
}

int step_journal_enter(struct journal *journal, enum phase phase) {
    int error = journal->unwritten.size > 0 ? flush(journal) : 0;
    if (error == 0 && (error = set_byte(journal, PHASE_AT, (char)phase)) == 0)
        journal->phase = phase;
    return error;
}

int step_journal_skip(const struct journal *journal, struct step *step) {
    step->head.skipped = 1;
    return set_byte(journal, step->at, 1);
}

static int read_step(const struct journal *journal, off_t at, struct step *step) {
    char bytes[sizeof(step->head) + PATH_MAX + sizeof(uint16_t)];
    ssize_t size = at < FIRST_STEP ? 0 : pread(journal->fd, bytes, sizeof(bytes), at);
    if (size < size_of(0))
        return size < 0 ? -errno : -EBADMSG;
    memcpy(&step->head, bytes, sizeof(step->head));
    uint16_t length = step->head.path_size;
    if (length >= PATH_MAX || size < size_of(length) ||
        memcmp(bytes + sizeof(step->head) + length, &length, sizeof(length)) != 0)
        return -EBADMSG;
    memcpy(step->path, bytes + sizeof(step->head), length);
    step->path[length] = '\0';
    step->at = at;
    return 0;
}

int step_journal_each(const struct journal *journal, enum direction direction,
                      int (*each)(void *context, struct step *step), void *context) {
    struct step step = {0};
    int result = 0;
    for (off_t done = 0; result >= 0 && done < journal->size - FIRST_STEP;) {
        off_t at = FIRST_STEP + done;
        if (direction == BACKWARD) {
            uint16_t length = 0;
            off_t end = journal->size - done;
            if (pread(journal->fd, &length, sizeof(length), end - (off_t)sizeof(length)) < 0)
                return -errno;
            at = end - size_of(length);
        }
        if ((result = read_step(journal, at, &step)) < 0)
            break;
        done += size_of(step.head.path_size);
        result = each(context, &step);
    }
    return result < 0 ? result : 0;
}
