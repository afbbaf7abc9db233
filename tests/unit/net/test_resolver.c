#include "base/buffer.h"
#include "net/resolver.h"
#include "tests/unit/net/loop.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <unistd.h>

#define NAME "db.picket.test."

/* A DNS server that gives every name the same addresses. */
static struct {
    ev_io io;
    const char *addresses[2];
    bool silent;
    int questions; /* for IPv4 addresses */
} dns;

static struct resolver *resolver;
static int answers;
static char answer[200];

static void serve(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    struct buffer packet = {};
    struct sockaddr_in from;
    socklen_t size = sizeof from;
    packet.length = (size_t)recvfrom(io->fd, buffer_reserve(&packet, 512), 512, 0, (struct sockaddr *)&from, &size);
    packet.length = sizeof(HEADER) + strlen(packet.data + sizeof(HEADER)) + 1 + NS_QFIXEDSZ;
    bool wants_v4 = packet.data[packet.length - 3] == ns_t_a;
    dns.questions += wants_v4;
    int count = 0;
    for (; wants_v4 && count < 2 && dns.addresses[count]; count++) {
        const unsigned char record[] = {0xc0, sizeof(HEADER), 0, ns_t_a, 0, ns_c_in, 0, 0, 0, 0, 0, 4};
        in_addr_t address = inet_addr(dns.addresses[count]);
        buffer_add(&packet, record, sizeof record);
        buffer_add(&packet, &address, sizeof address);
    }
    HEADER *header = (HEADER *)packet.data;
    header->qr = header->ra = 1;
    header->rcode = dns.addresses[0] ? ns_r_noerror : ns_r_nxdomain;
    header->ancount = htons(count);
    header->arcount = 0;
    if (!dns.silent)
        sendto(io->fd, packet.data, packet.length, 0, (struct sockaddr *)&from, size);
    buffer_free(&packet);
}

static void set_up(void)
{
    loop_set_up();
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    ck_assert_int_ge(fd, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ck_assert(bind(fd, (struct sockaddr *)&address, size) == 0);
    getsockname(fd, (struct sockaddr *)&address, &size);
    ev_io_init(&dns.io, serve, fd, EV_READ);
    ev_io_start(test_loop, &dns.io);
    dns.addresses[0] = "127.0.0.5";
    resolver = resolver_new(test_loop);
    resolver_use_servers(resolver, address_format("127.0.0.1", ntohs(address.sin_port)).text);
}

static void tear_down(void)
{
    resolver_free(resolver);
    close(dns.io.fd);
    loop_tear_down();
}

static void done(void *owner, const char *ip, const char *reason)
{
    (void)owner;
    answers++;
    TEXT_SET(answer, ip ? ip : reason);
}

static const char *resolve(const char *host)
{
    answers = 0;
    resolver_lookup(resolver, host, done, nullptr);
    ck_assert_int_eq(answers, 0);
    RUN_UNTIL(answers == 1);
    return answer;
}

START_TEST(a_number_needs_no_server)
{
    ck_assert_str_eq(resolve("::1"), "::1");
    ck_assert_int_eq(dns.questions, 0);
}

START_TEST(a_name_that_moves_is_followed)
{
    ck_assert_str_eq(resolve(NAME), "127.0.0.5");
    dns.addresses[0] = "127.0.0.6";
    while (strcmp(resolve(NAME), "127.0.0.6") != 0)
        ck_assert_str_eq(answer, "127.0.0.5");
}

START_TEST(a_name_keeps_its_address_while_that_is_among_the_answers)
{
    resolve(NAME);
    dns.addresses[0] = "127.0.0.6";
    dns.addresses[1] = "127.0.0.5";
    while (dns.questions < 4)
        ck_assert_str_eq(resolve(NAME), "127.0.0.5");
}

START_TEST(the_last_address_outlives_the_name_and_the_server)
{
    resolve(NAME);
    dns.addresses[0] = nullptr;
    ck_assert_str_eq(resolve(NAME), "127.0.0.5");
    dns.silent = true;
    ck_assert_str_eq(resolve(NAME), "127.0.0.5");
    ck_assert_str_eq(resolve(NAME), "127.0.0.5");
}

START_TEST(an_unknown_name_gets_a_reason)
{
    dns.addresses[0] = nullptr;
    ck_assert_str_eq(resolve(NAME), "Domain name not found");
}

START_TEST(lookups_share_a_query_and_a_cancelled_one_stays_quiet)
{
    resolver_cancel(resolver_lookup(resolver, NAME, done, nullptr));
    resolve(NAME);
    ck_assert(answers == 1 && dns.questions == 1);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_number_needs_no_server);
    tcase_add_test(tests, a_name_that_moves_is_followed);
    tcase_add_test(tests, a_name_keeps_its_address_while_that_is_among_the_answers);
    tcase_add_test(tests, the_last_address_outlives_the_name_and_the_server);
    tcase_add_test(tests, an_unknown_name_gets_a_reason);
    tcase_add_test(tests, lookups_share_a_query_and_a_cancelled_one_stays_quiet);
}
