#include "audit/log/chain.h"

#include <sha2.h>
#include <string.h>

#define OPENING ",\"hash\":\""

static void advance(struct chain *chain, const char *text, size_t size) {
    SHA2_CTX context;
    SHA256Init(&context);
    SHA256Update(&context, (const uint8_t *)chain->last, strlen(chain->last));
    SHA256Update(&context, (const uint8_t *)text, size);
    SHA256End(&context, chain->last);
}

void chain_seal(struct chain *chain, struct buf *out, size_t start) {
    advance(chain, out->data + start, out->size - start);
    buf_add_str(out, OPENING);
    buf_add_str(out, chain->last);
    buf_add_str(out, "\"}\n");
}

bool chain_follow(struct chain *chain, const char *line, size_t size) {
    if (size < CHAIN_TAIL || memcmp(line + size - CHAIN_TAIL, OPENING, strlen(OPENING)) != 0 ||
        memcmp(line + size - 2, "\"}", 2) != 0)
        return false;
    const char *stated = line + size - CHAIN_TAIL + strlen(OPENING);
    advance(chain, line, size - CHAIN_TAIL);
    bool follows = memcmp(chain->last, stated, CHAIN_HEX) == 0;
    memcpy(chain->last, stated, CHAIN_HEX);
    return follows;
}
