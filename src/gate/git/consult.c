/* Asks git, which starts only when there is a question. Its answers are hostile input. */
#include <errno.h>

#include "gate/git/inquiry.h"

enum {
    TIMEOUT_MS = 120000,
    ANSWER_MAX = 256 << 20,
    RECORD_MAX = 64 << 10,
};

struct splitter {
    const struct git_question *question;
    struct buf record;
};

static int split_records(void *context, const char *data, size_t size) {
    struct splitter *splitter = context;
    for (const char *end = data + size; data < end;) {
        size_t length = strnlen(data, (size_t)(end - data));
        buf_add(&splitter->record, data, length);
        if (splitter->record.size > RECORD_MAX)
            return -EFBIG;
        if (data + length == end)
            break;
        int error = splitter->question->take_record(splitter->question->context,
                                                    buf_str(&splitter->record));
        if (error < 0)
            return error;
        buf_resize(&splitter->record, 0);
        data += length + 1;
    }
    return 0;
}

int git_ask(struct inquiry *inquiry, struct git_question question) {
    if (!inquiry->started && !inquiry->failure)
        inquiry->failure = consult_start(inquiry);
    if (inquiry->failure)
        return -ENOENT;
    strings argv =
        str_split(str_fmt("git --git-dir=%s %s", question.git_folder ?: git_folders[question.store],
                          question.words),
                  ' ');
    argv.at[0] = inquiry->git;
    if (question.paths)
        VEC_EACH (path, question.paths)
            VEC_PUSH(&argv, *path);
    struct splitter splitter = {.question = &question};
    AUTO_BUF struct buf ignored = {0};
    int result = consultant_ask(
        &inquiry->consultant,
        &(struct question){argv.at, question.input, question.take ? SIZE_MAX : ANSWER_MAX,
                           inquiry->timeout_ms ?: TIMEOUT_MS,
                           question.take_record ? split_records : question.take,
                           question.take_record ? &splitter : question.context},
        question.answer ?: &ignored);
    buf_free(&splitter.record);
    if (result == -ETIMEDOUT)
        inquiry->failure = "git took too long";
    return result > 0 ? -EIO : result;
}

void git_dismiss(struct inquiry *inquiry) {
    if (inquiry->started)
        consultant_end(&inquiry->consultant);
    inquiry->started = false;
}

void hold_unanswered(struct inquiry *inquiry, const char *subject) {
    repo_hold(
        inquiry->gate, inquiry->repo, HOLD_UNCHECKED,
        str_fmt("berm could not check %s: %s", subject, inquiry->failure ?: "they cannot be read"));
}
