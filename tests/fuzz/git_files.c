/* What the gate reads: git's index, refs, lists of steps and answers, and the words of hooks. */
#include <errno.h>

#include "fuzz.h"
#include "gate/git/inquiry.h"
#include "git/index_file.h"
#include "git/staged.h"
#include "git/todo.h"

static struct reader sides[2], answer;
static size_t piece_size;
static bool is_held;

/* Each side is packed-refs, then the content of every other file. */
int gate_read(struct gate *gate, enum side side, const char *path, size_t limit, struct buf *out) {
    (void)gate, (void)limit;
    struct reader rest = sides[side], packed = take_part(&rest);
    const struct reader *content = str_ends(path, "/packed-refs") ? &packed : &rest;
    buf_add(out, content->at, content->left);
    return 0;
}

bool gate_afford(struct gate *gate, size_t size) {
    return size < gate->budget;
}

void repo_hold(struct gate *gate, struct repo *repo, enum hold_kind kind, const char *why) {
    (void)gate, (void)repo, (void)kind;
    is_held = why;
}

void hold_unanswered(struct inquiry *inquiry, const char *subject) {
    repo_hold(inquiry->gate, inquiry->repo, HOLD_UNCHECKED, subject);
}

int git_ask(struct inquiry *inquiry, struct git_question question) {
    (void)inquiry;
    int error = 0;
    for (struct reader rest = answer; rest.left > 0 && error == 0;) {
        size_t size = rest.left < piece_size ? rest.left : piece_size;
        error = question.take(question.context, exact_copy(read_bytes(&rest, size), size), size);
    }
    return error;
}

static int read_shared(void *context, const char *name, struct buf *out) {
    const struct reader *shared = context;
    REQUIRE(!strchr(name, '/'));
    buf_add(out, shared->at, shared->left);
    return 0;
}

static void read_index(struct reader input, size_t hash_size) {
    struct buf index = as_buf(take_part(&input));
    struct git_id digest;
    AUTO_STAGED struct staged staged = {0};
    bool has_digest = git_index_digest(index.data, index.size, &digest);
    if (!staged_load(&(struct staged_source){&index, hash_size, read_shared, &input, false},
                     &staged))
        return;
    REQUIRE(has_digest || index.size == 0);
    for (size_t i = 1; i < staged.count; i++)
        REQUIRE(staged_compare(&staged.entries[i - 1], &staged.entries[i]) <= 0);
}

static bool take_name(void *context, const char *word, bool may_be_label) {
    return (void)context, (void)may_be_label, *word != '!';
}

/* A command does not pass, wherever in the list it is put. */
static void read_todo(struct reader input, size_t hash_size) {
    (void)hash_size;
    struct buf before = as_buf(take_part(&input)), after = as_buf(take_part(&input));
    AUTO_BUF struct buf planted = {0};
    buf_add(&planted, after.data, after.size);
    buf_printf(&planted, "\nexec planted\n%s", as_text(input));
    git_todo_harmless(&(struct git_todo){&before, &after, take_name, NULL});
    REQUIRE(!git_todo_harmless(&(struct git_todo){&before, &planted, take_name, NULL}) ||
            strstr(before.data, "exec planted"));
}

/* Nor does a ref that replaces an object. */
static void read_refs(struct reader input, size_t hash_size) {
    bool replaces = take_choice(&input, 2);
    sides[BEFORE] = take_part(&input);
    AUTO_BUF struct buf after = {0};
    struct reader packed = take_part(&input);
    buf_add(&after, packed.at, packed.left);
    if (replaces)
        buf_printf(&after, "\n%0*d refs/replace/planted", (int)(2 * hash_size), 1);
    buf_printf(&after, "\n\n--\n%s", as_text(input));
    sides[AFTER] = reader_over(after.data, after.size);
    replaces &= !memmem(sides[BEFORE].at, sides[BEFORE].left, "planted", 7) &&
                strstr(after.data, "\n--\n") > strstr(after.data, "planted");

    struct repo repo = {.path = "/w/.git", .hash_size = hash_size};
    struct inquiry inquiry = {.gate = &(struct gate){.budget = SIZE_MAX}, .repo = &repo};
    VEC_PUSH(&inquiry.trees, {.admin = repo.path});
    is_held = false;
    refs_compare(&inquiry);
    REQUIRE(is_held || !replaces);
    ids_free(&inquiry.trusted);
    ids_free(&inquiry.upstream);
    ids_free(&inquiry.tips);
    ids_free(&inquiry.tags);
    buf_free(&inquiry.shallow);
}

static bool note_object(void *context, const struct git_id *asked, const struct git_id *real,
                        const struct buf *small) {
    buf_printf(context, "%s %s %zd\n", git_id_hex(asked, GIT_SHA256_SIZE).text,
               git_id_hex(real, GIT_SHA256_SIZE).text, small ? (ssize_t)small->size : -1);
    return true;
}

static void read_batch(struct reader input, size_t hash_size) {
    struct inquiry inquiry = {.repo = &(struct repo){.hash_size = hash_size}};
    struct git_ids asked = {&(struct git_id){0}, 1, 1};
    AUTO_BUF struct buf whole = {0}, pieces = {0};
    piece_size = SIZE_MAX;
    answer = input;
    int error = objects_read(&inquiry, STORE_ALL, &asked, note_object, &whole);
    piece_size = 1 + (input.left % 7) + (input.left / 32);
    REQUIRE(objects_read(&inquiry, STORE_ALL, &asked, note_object, &pieces) == error);
    REQUIRE(str_eq(buf_str(&whole), buf_str(&pieces)));
}

static int take_entry(void *context, const struct want *entry, uint32_t was) {
    return (void)context, (void)was, str_dup(entry->path) ? 0 : -EINVAL;
}

static void read_listing(struct reader input, size_t hash_size) {
    struct raw_reader raw = {hash_size, .each = take_entry};
    for (int error = 0; input.left > 0 && !input.failed && error == 0;) {
        const char *record = str_dup(read_string(&input));
        listed_entry(record, hash_size, &(struct want){0});
        error = raw_take_record(&raw, record);
    }
}

void guard_add(struct gate *gate, const char *folder, struct guard guard) {
    gate->saw_code = str_dup(folder) && str_dup(guard.path);
}

mode_t gate_mode(const struct gate *gate, enum side side, const char *path) {
    return (void)gate, (void)side, strlen(path) % 2 ? S_IFREG : 0;
}

uint32_t git_mode_of(mode_t mode) {
    return mode;
}

static void read_script(struct reader input, size_t hash_size) {
    (void)hash_size;
    struct gate gate = {.job.set = &(struct change_set){0}};
    guard_scripts(&gate, as_text(input), "/w/.husky", (struct guard){.home = "/w"});
}

void fuzz(struct reader input) {
    static void (*const readers[])(struct reader, size_t) = {read_index, read_todo,    read_refs,
                                                             read_batch, read_listing, read_script};
    size_t hash_size = take_choice(&input, 2) ? GIT_SHA256_SIZE : GIT_SHA1_SIZE;
    size_t reader = take_choice(&input, COUNT(readers));
    readers[reader](input, hash_size);
}
