#include "fuzz.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const void *mark = keep_mark();
    pretend_files(reader_over(NULL, 0), reader_over(NULL, 0));
    fuzz(reader_over(data, size));
    keep_release(mark);
    return 0;
}

void fuzz_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

size_t take_choice(struct reader *input, size_t count) {
    uint8_t byte = read_u8(input);
    return (uint8_t)(byte >= 'a' ? byte - 'a' + 10 : byte - '0') % count;
}

struct reader take_part(struct reader *input) {
    static const char mark[] = "\n--\n";
    const uint8_t *end = memmem(input->at, input->left, mark, strlen(mark));
    size_t size = end ? (size_t)(end - input->at) : input->left;
    struct reader part = reader_over(exact_copy(input->at, size), size);
    read_bytes(input, end ? size + strlen(mark) : size);
    return part;
}

void *exact_copy(const void *data, size_t size) {
    void *copy = keep_alloc(size);
    return size ? memcpy(copy, data, size) : copy;
}

const char *as_text(struct reader input) {
    return keep_copy(input.at, input.left ? strnlen((const char *)input.at, input.left) : 0);
}

struct buf as_buf(struct reader input) {
    return (struct buf){keep_copy(input.at, input.left), input.left, input.left + 1};
}

bool is_clean_host_name(const char *name) {
    size_t label = 0;
    for (const char *at = name; *at; at++) {
        bool is_plain =
            (*at >= 'a' && *at <= 'z') || (*at >= '0' && *at <= '9') || *at == '-' || *at == '_';
        if (*at == '.' ? label == 0 : !is_plain || label == 63)
            return false;
        label = *at == '.' ? 0 : label + 1;
    }
    return label > 0 && strlen(name) <= 253;
}

bool is_safe_to_print(const char *text, size_t size) {
    const uint8_t *bytes = (const uint8_t *)text;
    for (size_t i = 0; i < size; i++)
        if ((bytes[i] < ' ' && bytes[i] != '\n') || bytes[i] == 0x7f ||
            (i > 0 && bytes[i - 1] == 0xc2 && bytes[i] < 0xa0))
            return false;
    return true;
}
