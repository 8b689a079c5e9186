#include "net/dns/wire.h"

#include "base/reader.h"
#include "base/str.h"

enum {
    HEADER_SIZE = 12,
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x0200,
    FLAG_WANTS_RECURSION = 0x0100,
    FLAG_HAS_RECURSION = 0x0080,
    FLAG_CODE = 0x000f,
    POINTER = 0xc0,
    POINTERS_MAX = 128,
    TYPE_CNAME = 5,
    TYPE_OPT = 41,
    TYPE_META_FIRST = 128, /* zone transfers, ANY and the like */
    TYPE_META_LAST = 255,
    OPT_SIZE = 11,
    PLAIN_LIMIT = 512,
    EDNS_LIMIT = 4096,
    LOCAL_TTL = 60,
};

struct header {
    uint16_t id, flags, questions, answers, authorities, additions;
};

struct record {
    uint16_t type, class, size;
    uint32_t ttl;
    const uint8_t *data;
};

static struct header read_header(struct reader *reader) {
    struct header header;
    header.id = read_u16(reader);
    header.flags = read_u16(reader);
    header.questions = read_u16(reader);
    header.answers = read_u16(reader);
    header.authorities = read_u16(reader);
    header.additions = read_u16(reader);
    return header;
}

/* Skips the owner's name: a pointer ends it, and is never followed. */
static struct record read_record(struct reader *reader) {
    uint8_t length;
    while ((length = read_u8(reader)) != 0 && length <= LABEL_MAX)
        read_bytes(reader, length);
    if (length >= POINTER)
        read_u8(reader);
    else if (length != 0)
        reader->failed = true;
    struct record record;
    record.type = read_u16(reader);
    record.class = read_u16(reader);
    record.ttl = read_u32(reader);
    record.size = read_u16(reader);
    record.data = read_bytes(reader, record.size);
    return record;
}

static enum dns_code read_question(struct reader *reader, struct dns_question *question) {
    const uint8_t *start = reader->at;
    bool is_host_name = true;
    for (uint8_t length; (length = read_u8(reader)) != 0;) {
        const uint8_t *label = length <= LABEL_MAX ? read_bytes(reader, length) : NULL;
        if (!label)
            return DNS_MALFORMED;
        is_host_name = is_host_name && hostname_add_label(&question->name, label, length);
    }
    question->type = read_u16(reader);
    uint16_t class = read_u16(reader);
    if (reader->failed || (size_t)(reader->at - start) > sizeof(question->section))
        return DNS_MALFORMED;
    question->section_size = (size_t)(reader->at - start);
    memcpy(question->section, start, question->section_size);

    if (class != DNS_CLASS_IN || question->type == TYPE_OPT ||
        (question->type >= TYPE_META_FIRST && question->type <= TYPE_META_LAST))
        return DNS_NOT_IMPLEMENTED;
    return is_host_name ? DNS_OK : DNS_NO_SUCH_NAME;
}

enum dns_code dns_parse_question(const void *data, size_t size, struct dns_question *question) {
    struct reader reader = reader_over(data, size);
    struct header header = read_header(&reader);
    *question =
        (struct dns_question){.id = header.id, .flags = header.flags, .reply_limit = PLAIN_LIMIT};
    if (reader.failed || (header.flags & FLAG_REPLY))
        return DNS_IGNORE;
    if (header.flags & FLAG_OPCODE)
        return DNS_NOT_IMPLEMENTED;
    if (header.questions != 1 || header.answers || header.authorities)
        return DNS_MALFORMED;
    enum dns_code code = read_question(&reader, question);
    if (code != DNS_OK || header.additions == 0)
        return code;

    struct record option = read_record(&reader);
    if (reader.failed)
        return DNS_MALFORMED;
    question->has_edns = option.type == TYPE_OPT;
    if (question->has_edns && option.class > PLAIN_LIMIT)
        question->reply_limit = option.class < EDNS_LIMIT ? option.class : EDNS_LIMIT;
    return DNS_OK;
}

/* Reads labels from the right, as far as they are numbers. */
static void read_reversed(const char *name, size_t size, bool is_v4, uint8_t bytes[16]) {
    static const char digits[] = "0123456789abcdef";
    unsigned base = is_v4 ? 10 : 16, largest = is_v4 ? 255 : 15;
    for (unsigned place = 0; size > 0 && place < (is_v4 ? 4 : 32); place++) {
        size_t end = --size; /* at the dot */
        while (size > 0 && name[size - 1] != '.')
            size--;
        unsigned value = 0;
        for (size_t at = size; at < end; at++) {
            const char *digit = memchr(digits, name[at], base);
            if (!digit || (value = (value * base) + (unsigned)(digit - digits)) > largest)
                return;
        }
        bytes[is_v4 ? place : place / 2] |= is_v4 || place % 2 ? value : value << 4;
    }
}

bool dns_reverse_address(const char *name, struct address *address) {
    bool is_v4 = hostname_within(name, "in-addr.arpa");
    if (!is_v4 && !hostname_within(name, "ip6.arpa"))
        return false;
    uint8_t bytes[16] = {0};
    read_reversed(name, strlen(name) - strlen(is_v4 ? "in-addr.arpa" : "ip6.arpa"), is_v4, bytes);
    *address = address_from(is_v4 ? AF_INET : AF_INET6, bytes);
    return true;
}

static void add_u16(struct buf *out, size_t value) {
    buf_add(out, (uint8_t[]){(uint8_t)(value >> 8), (uint8_t)value}, 2);
}

static void begin_reply(const struct dns_question *question, struct header header,
                        struct buf *out) {
    buf_free(out);
    add_u16(out, question->id);
    add_u16(out, FLAG_REPLY | FLAG_HAS_RECURSION | header.flags |
                     (question->flags & (FLAG_OPCODE | FLAG_WANTS_RECURSION)));
    add_u16(out, question->section_size > 0);
    add_u16(out, header.answers);
    add_u16(out, header.authorities);
    add_u16(out, question->has_edns);
    buf_add(out, question->section, question->section_size);
}

static void end_reply(const struct dns_question *question, struct buf *out) {
    static const uint8_t option[OPT_SIZE] = {0, 0, TYPE_OPT, EDNS_LIMIT >> 8};
    if (question->has_edns)
        buf_add(out, option, sizeof(option));
}

void dns_reply_code(const struct dns_question *question, enum dns_code code, struct buf *out) {
    begin_reply(question, (struct header){.flags = code}, out);
    end_reply(question, out);
}

void dns_reply_address(const struct dns_question *question, const struct address *address,
                       struct buf *out) {
    begin_reply(question, (struct header){.answers = 1}, out);
    add_u16(out, (POINTER << 8) | HEADER_SIZE);
    add_u16(out, question->type);
    add_u16(out, DNS_CLASS_IN);
    add_u16(out, 0);
    add_u16(out, LOCAL_TTL);
    add_u16(out, address_size(address));
    buf_add(out, address_raw(address), address_size(address));
    end_reply(question, out);
}

static void visit_addresses(const struct dns_question *question, struct reader reader,
                            unsigned answers, dns_address_visitor *visit, void *context) {
    bool is_v4 = question->type == DNS_TYPE_A;
    if (!is_v4 && question->type != DNS_TYPE_AAAA)
        return;
    for (unsigned i = 0; i < answers; i++) {
        struct record record = read_record(&reader);
        if (record.type != question->type || record.class != DNS_CLASS_IN ||
            record.size != (is_v4 ? 4 : 16))
            continue;
        struct address address = address_from(is_v4 ? AF_INET : AF_INET6, record.data);
        visit(context, &address, record.ttl);
    }
}

enum dns_code dns_code_of(const void *reply, size_t size) {
    struct reader reader = reader_over(reply, size);
    struct header header = read_header(&reader);
    return reader.failed ? DNS_FAILED : (enum dns_code)(header.flags & FLAG_CODE);
}

/* Follows pointers. A label that no host name could have becomes "_", which keeps its domain. */
static bool read_name(struct reader message, size_t offset, struct hostname *name) {
    struct reader reader = message;
    read_bytes(&reader, offset);
    name->text[0] = '\0';
    unsigned pointers = 0;
    for (uint8_t length; (length = read_u8(&reader)) != 0;) {
        if (length >= POINTER && pointers++ < POINTERS_MAX) {
            offset = (size_t)(length - POINTER) << 8 | read_u8(&reader);
            reader = reader.failed ? reader : message;
            read_bytes(&reader, offset);
            continue;
        }
        const uint8_t *label = length <= LABEL_MAX ? read_bytes(&reader, length) : NULL;
        if (!label ||
            !(hostname_add_label(name, label, length) || hostname_add_label(name, "_", 1)))
            return false;
    }
    return !reader.failed;
}

void dns_visit_aliases(const void *reply, size_t size, dns_alias_visitor *visit, void *context) {
    const struct reader message = reader_over(reply, size);
    struct reader reader = message;
    struct header header = read_header(&reader);
    if (header.questions != 1 || read_question(&reader, &(struct dns_question){0}) != DNS_OK)
        return;
    for (unsigned i = 0; i < header.answers && !reader.failed; i++) {
        struct record record = read_record(&reader);
        struct hostname name;
        if (!reader.failed && record.type == TYPE_CNAME &&
            read_name(message, (size_t)(record.data - message.at), &name))
            visit(context, name.text);
    }
}

static bool repeats(const struct dns_question *question, const uint8_t *section, size_t left) {
    struct dns_question echoed = {0};
    struct reader reader = reader_over(section, left);
    return read_question(&reader, &echoed) == DNS_OK && echoed.type == question->type &&
           str_eq(echoed.name.text, question->name.text);
}

/* Records are copied as they are. Their pointers stay true, since the question keeps its length and
 * records are dropped only from the end. */
void dns_reply_forward(const struct dns_question *question, const void *reply, size_t size,
                       dns_address_visitor *visit, void *context, struct buf *out) {
    struct reader reader = reader_over(reply, size);
    struct header header = read_header(&reader);
    if (reader.failed || header.questions != 1 || !repeats(question, reader.at, reader.left)) {
        dns_reply_code(question, DNS_FAILED, out);
        return;
    }
    read_bytes(&reader, question->section_size);

    const struct reader records = reader;
    size_t room = question->reply_limit - HEADER_SIZE - question->section_size -
                  (question->has_edns ? OPT_SIZE : 0);
    size_t kept_size = 0;
    struct header kept = {.flags = header.flags & (FLAG_CODE | FLAG_TRUNCATED)};
    for (unsigned i = 0; i < (unsigned)header.answers + header.authorities && !reader.failed; i++) {
        read_record(&reader);
        if (records.left - reader.left > room)
            continue;
        kept_size = records.left - reader.left;
        ++*(i < header.answers ? &kept.answers : &kept.authorities);
    }
    if (reader.failed) {
        dns_reply_code(question, DNS_FAILED, out);
        return;
    }
    if (kept.answers < header.answers)
        kept.flags |= FLAG_TRUNCATED;
    visit_addresses(question, records, header.answers, visit, context);
    begin_reply(question, kept, out);
    buf_add(out, records.at, kept_size);
    end_reply(question, out);
}
