/* The open log: logs/ID in the state folder, one JSON object a line. Its writer holds a lock. */
#pragma once

#include <stdint.h>

#include "base/buf.h"
#include "base/loop.h"
#include "catalog/places.h"

enum {
    LOG_VERSION = 1
};

const char *logs_folder(const struct places *places);
const char *log_path(const struct places *places, const char *id);

/* `loop` must outlive the log. Both return a negative errno. */
int journal_create(const struct places *places, const char *id, struct loop *loop);
int journal_reopen(const struct places *places, const char *id);
bool journal_is_open(void);
uint64_t journal_size(void);

/* Also hands each batch of whole lines to `copy`. */
void journal_copy_to(void (*copy)(const char *lines, size_t size));

void journal_add(const char *type, const struct buf *fields);
/* Returns the first error that lost an event. */
int journal_close(void);
