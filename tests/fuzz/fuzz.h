/* What the fuzz targets share. docs/fuzzing.md says how to run them and how to add one. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"
#include "base/str.h"

/* Each target defines this. Kept memory is released after every input. */
void fuzz(struct reader input);

/* Ends the run as a finding. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_failed(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_failed(const char *condition, const char *file, int line);

/* The next byte chooses among `count` cases. Seeds spell it '0' to '9', then 'a' to 'z'. */
size_t take_choice(struct reader *input, size_t count);
#define TAKE_ONE_OF(input, array) ((array)[take_choice(input, COUNT(array))])

/* The bytes before the next "\n--\n", or all that are left. */
struct reader take_part(struct reader *input);

/* These copy into kept memory of just the right size, so that an overrun is seen. */
void *exact_copy(const void *data, size_t size);
const char *as_text(struct reader input); /* up to the first NUL */
struct buf as_buf(struct reader input);   /* not to be grown or freed */

/* Written apart from net/hostname.c, so that it can judge it. */
bool is_clean_host_name(const char *name);
/* No control character but line ends. */
bool is_safe_to_print(const char *text, size_t size);

/* Defines what the linker calls in place of a function that meson.build lists under `replaced`. */
#define INSTEAD_OF(type, name, ...)                                                                \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* No target reaches the real disk. The first file that it reads holds `first`, whatever its path,
 * and the next few hold `later`. */
void pretend_files(struct reader first, struct reader later);
