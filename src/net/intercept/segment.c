#include "net/intercept/segment.h"

#include <errno.h>
#include <linux/filter.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/mem.h"
#include "base/reader.h"
#include "net/inside.h"

enum {
    FLAGS_AT = 13,
    IP_HEADER_MAX = 60,
    BACKLOG_BYTES = 4 << 20,
};

union packet_info {
    struct cmsghdr align;
    char room[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

/* Keeps either the unmarked SYNs or all else, and marks what the socket sends. */
static int filter_and_mark(int socket, bool has_ip_header, bool keeps_them) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_MARK),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, MARK_OF_BERM, 5, 0),
        BPF_STMT(has_ip_header ? BPF_LDX | BPF_B | BPF_MSH : BPF_LDX | BPF_IMM, 0),
        BPF_STMT(BPF_LD | BPF_B | BPF_IND, FLAGS_AT),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, TH_SYN | TH_ACK),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TH_SYN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, keeps_them ? UINT32_MAX : 0),
        BPF_STMT(BPF_RET | BPF_K, keeps_them ? 0 : UINT32_MAX),
    };
    struct sock_fprog program = {COUNT(steps), steps};
    int mark = MARK_OF_BERM;
    if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof(program)) < 0 ||
        setsockopt(socket, SOL_SOCKET, SO_MARK, &mark, sizeof(mark)) < 0)
        return -errno;
    return 0;
}

int segment_guard_listener(int socket) {
    return filter_and_mark(socket, false, false);
}

int segment_socket(int family) {
    AUTO_CLOSE int fd = socket(family, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);
    bool is_v4 = family == AF_INET;
    int level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6, on = 1, backlog = BACKLOG_BYTES;
    if (fd < 0 ||
        setsockopt(fd, level, is_v4 ? IP_PKTINFO : IPV6_RECVPKTINFO, &on, sizeof(on)) < 0 ||
        setsockopt(fd, level, is_v4 ? IP_FREEBIND : IPV6_FREEBIND, &on, sizeof(on)) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &backlog, sizeof(backlog)) < 0)
        return -errno;
    int error = filter_and_mark(fd, is_v4, true);
    return error < 0 ? error : take_fd(&fd);
}

int segment_receive(int socket, struct segment *syn) {
    uint8_t packet[IP_HEADER_MAX + TCP_HEADER_MAX];
    union socket_address sender;
    union packet_info info;
    struct msghdr message = {&sender, sizeof(sender), &(struct iovec){packet, sizeof(packet)},
                             1,       &info,          sizeof(info),
                             0};
    ssize_t size = recvmsg(socket, &message, 0);
    if (size < 0)
        return -errno;
    struct cmsghdr *control = CMSG_FIRSTHDR(&message);
    if (size == 0 || !control ||
        !endpoint_from_socket_address(&sender, message.msg_namelen, &syn->from))
        return -EBADMSG;
    bool is_v4 = sender.any.sa_family == AF_INET;
    syn->to.address =
        address_from(sender.any.sa_family,
                     CMSG_DATA(control) + (is_v4 ? offsetof(struct in_pktinfo, ipi_addr)
                                                 : offsetof(struct in6_pktinfo, ipi6_addr)));

    struct reader reader = reader_over(packet, (size_t)size);
    read_bytes(&reader, is_v4 ? (packet[0] & 15) * 4 : 0);
    struct reader fields = reader;
    struct tcphdr header;
    read_into(&fields, &header, sizeof(header));
    syn->from.port = ntohs(header.th_sport);
    syn->to.port = ntohs(header.th_dport);
    syn->size = header.th_off * 4;
    read_into(&reader, syn->header, syn->size);
    return reader.failed || syn->size < sizeof(header) || !syn->to.port ? -EBADMSG : 0;
}

static uint32_t sum_words(const uint8_t *bytes, size_t size) {
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i += 2)
        sum += (uint32_t)bytes[i] << 8 | bytes[i + 1];
    return sum;
}

/* Loopback leaves the field unfinished, but checks it in what a raw socket sends. */
static void fill_checksum(struct segment *segment) {
    uint8_t *field = segment->header + offsetof(struct tcphdr, th_sum);
    field[0] = field[1] = 0;
    size_t size = address_size(&segment->to.address);
    uint32_t sum = sum_words(address_raw(&segment->from.address), size) +
                   sum_words(address_raw(&segment->to.address), size) + IPPROTO_TCP +
                   (uint32_t)segment->size + sum_words(segment->header, segment->size);
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    field[0] = (uint8_t)(~sum >> 8);
    field[1] = (uint8_t)~sum;
}

void segment_send(int socket, const struct segment *segment) {
    struct segment sent = *segment;
    fill_checksum(&sent);
    union socket_address to;
    socklen_t to_size = endpoint_to_socket_address(&(struct endpoint){sent.to.address, 0}, &to);
    bool is_v4 = to.any.sa_family == AF_INET;
    size_t info_size = is_v4 ? sizeof(struct in_pktinfo) : sizeof(struct in6_pktinfo);
    union packet_info info = {.room = {0}};
    info.align.cmsg_len = CMSG_LEN(info_size);
    info.align.cmsg_level = is_v4 ? IPPROTO_IP : IPPROTO_IPV6;
    info.align.cmsg_type = is_v4 ? IP_PKTINFO : IPV6_PKTINFO;
    memcpy(info.room + CMSG_LEN(0) + (is_v4 ? offsetof(struct in_pktinfo, ipi_spec_dst) : 0),
           address_raw(&sent.from.address), address_size(&sent.from.address));
    struct msghdr message = {
        &to, to_size, &(struct iovec){sent.header, sent.size}, 1, &info, CMSG_SPACE(info_size), 0};
    (void)sendmsg(socket, &message, 0);
}

void segment_refuse(int socket, const struct segment *syn) {
    struct tcphdr asked;
    memcpy(&asked, syn->header, sizeof(asked));
    struct tcphdr answer = {.th_sport = asked.th_dport,
                            .th_dport = asked.th_sport,
                            .th_ack = htonl(ntohl(asked.th_seq) + 1),
                            .th_off = sizeof(answer) / 4,
                            .th_flags = TH_RST | TH_ACK};
    struct segment reset = {syn->to, syn->from, .size = sizeof(answer)};
    memcpy(reset.header, &answer, sizeof(answer));
    segment_send(socket, &reset);
}
