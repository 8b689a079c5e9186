/* The survey between runs: a run of NUL-terminated fields. It is a cache and a memory of what was
 * hidden; if it cannot be read, the workspace is simply searched again. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/reader.h"
#include "plan/secrets/survey.h"
#include "state/state.h"

static const struct record_type survey_record = {"survey", 1};

static void put_text(struct buf *out, const char *text) {
    buf_add(out, text, strlen(text) + 1);
}

static void put_number(struct buf *out, uint64_t number) {
    buf_printf(out, "%" PRIu64 "%c", number, 0);
}

static void put_list(struct buf *out, const strings *list) {
    put_number(out, list->count);
    VEC_EACH (item, list)
        put_text(out, *item);
}

int survey_store(const struct survey *survey) {
    AUTO_BUF struct buf out = {0};
    put_text(&out, survey->workspace);
    put_number(&out, (uint64_t)survey->searched_at);
    put_number(&out, survey->full_cut);
    VEC_EACH (file, &survey->files) {
        if (!file->present)
            continue;
        put_text(&out, "file");
        put_text(&out, file->path);
        put_text(&out, file->stamp);
        put_number(&out, file->tracked);
        put_number(&out, file->was_untracked);
        put_number(&out, file->told);
    }
    VEC_EACH (folder, &survey->folders) {
        put_text(&out, "folder");
        put_text(&out, folder->path);
        put_number(&out, (uint64_t)folder->changed);
        put_number(&out, folder->inode);
        put_number(&out, folder->cut);
        put_list(&out, &folder->subfolders);
        put_list(&out, &folder->finds);
    }
    return record_write(survey->store, &survey_record, &out);
}

static uint64_t get_number(struct reader *reader) {
    return strtoull(read_string(reader), NULL, 10);
}

static strings get_list(struct reader *reader) {
    strings list = {0};
    for (uint64_t left = get_number(reader); left > 0 && !reader->failed; left--)
        VEC_PUSH(&list, read_string(reader));
    return list;
}

static void get_file(struct reader *reader, struct survey *survey) {
    struct survey_file file = {.path = read_string(reader)};
    file.stamp = read_string(reader);
    file.tracked = get_number(reader);
    file.was_untracked = get_number(reader);
    file.told = get_number(reader);
    if (!reader->failed)
        VEC_PUSH(&survey->files, file);
}

static void get_folder(struct reader *reader, struct survey *survey) {
    struct survey_folder folder = {.path = read_string(reader)};
    folder.changed = (int64_t)get_number(reader);
    folder.inode = get_number(reader);
    folder.cut = get_number(reader);
    folder.subfolders = get_list(reader);
    folder.finds = get_list(reader);
    if (!reader->failed)
        VEC_PUSH(&survey->folders, folder);
}

void survey_load(struct survey *survey) {
    AUTO_BUF struct buf body = {0};
    if (record_read(survey->store, &survey_record, &body) < 0)
        return;
    struct reader reader = reader_over(buf_keep(&body), body.size);
    if (!str_eq(read_string(&reader), survey->workspace))
        return;
    survey->met_before = true;
    survey->searched_at = (int64_t)get_number(&reader);
    survey->full_cut = get_number(&reader);
    while (reader.left > 0 && !reader.failed) {
        const char *tag = read_string(&reader);
        if (str_eq(tag, "file"))
            get_file(&reader, survey);
        else if (str_eq(tag, "folder"))
            get_folder(&reader, survey);
        else
            reader.failed = true;
    }
    if (reader.failed)
        survey->searched_at = 0;
}
