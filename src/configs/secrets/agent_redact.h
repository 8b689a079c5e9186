/* Takes secrets out of an agent's settings, whose copy is stored, so no grant can fill them in. */
#pragma once

#include <json.h>

#include "base/buf.h"
#include "base/str.h"

#define AUTO_JSON __attribute__((cleanup(json_release)))
void json_release(json_object **value);

/* NULL unless the text is one JSON object, of bounded size. Comments and trailing commas are fine.
 */
json_object *json_object_in(const char *text, size_t size);
void json_add_to_buf(json_object *value, struct buf *out);
/* A new object with those of the members that `object`, which may be NULL, has. */
json_object *json_pick(json_object *object, const strings *keys);

bool is_toml(const char *text);

/* Appends the copy to `out`: with `keys`, of only those members. Returns why there can be none, or
 * NULL. */
const char *redact_agent_file(const char *path, const strings *keys, const struct buf *text,
                              struct buf *out, bool *redacted);
