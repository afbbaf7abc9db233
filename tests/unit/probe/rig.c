#include "tests/unit/probe/rig.h"

#include "base/resp.h"
#include "net/file.h"
#include "net/resolver.h"

#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct rig rig;

static struct resolver *resolver;
static struct sockaddr_in address;
static int port_holder;
static pid_t server;
static struct buffer reply_text;

static const char *or_empty(const char *text)
{
    return text ? text : "";
}

static void deliver(void *owner, const struct input *input)
{
    (void)owner;
    rig.counts[input->type]++;
    rig.last[input->type] = *input;
    if (input->info)
        rig.info = input->info->info;
    if (input->type == INPUT_REFUSED)
        buffer_format(&rig.refusals, "%s: %s\n", input->refused.command, input->refused.reason);
    if (input->type == INPUT_HELLO)
        buffer_format(&rig.hellos, "%.*s\n", (int)input->hello.text.length, input->hello.text.data);
    if (input->type == INPUT_ORDER_DONE)
        TEXT_SET(rig.order_failure, or_empty(input->text));
    if (input->type == INPUT_SALVAGED) {
        TEXT_SET(rig.salvage_path, or_empty(input->salvaged.path));
        TEXT_SET(rig.salvage_error, or_empty(input->salvaged.error));
    }
    if (rig.after_input)
        rig.after_input(input);
}

/* A socket that is bound but does not listen keeps the port from everyone except a server that asks for it. */
static void reserve_port(void)
{
    const int yes = 1;
    address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    port_holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert_int_ge(port_holder, 0);
    ck_assert(bind(port_holder, (struct sockaddr *)&address, size) == 0);
    setsockopt(port_holder, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    getsockname(port_holder, (struct sockaddr *)&address, &size);
}

void rig_set_up(void)
{
    loop_set_up();
    reserve_port();
    periods_init(&rig.supervisor.options.periods);
    rig.group = (struct group){.name = "a/b", .supervisor = &rig.supervisor};
    rig.node = (struct node){.group = &rig.group,
                             .link = {.node = &rig.node, .address = {"127.0.0.1", ntohs(address.sin_port)}}};
    rig.options = (struct probe_options){.id = "0123456789",
                                         .salvage_directory = "salvage",
                                         .salvage = {.file_bytes = 1 << 30,
                                                     .total_bytes = 1 << 30,
                                                     .timeout_ms = 60000,
                                                     .retention_ms = INT64_C(30) * 86400 * 1000},
                                         .deliver = deliver};
    resolver = resolver_new(test_loop);
    rig.probe = probe_new(test_network, resolver, &rig.options);
}

void rig_tear_down(void)
{
    probe_free(rig.probe);
    resolver_free(resolver);
    if (server > 0) {
        kill(server, SIGKILL);
        waitpid(server, nullptr, 0);
    }
    close(port_holder);
    loop_tear_down();
}

static int connect_to_server(void)
{
    for (;;) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        ck_assert_int_ge(fd, 0);
        if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
            return fd;
        close(fd);
        ck_assert_msg(waitpid(server, nullptr, WNOHANG) == 0, "redis-server is not running");
        poll(nullptr, 0, 2);
    }
}

void rig_start_server(const char *config)
{
    struct buffer text = {};
    struct error error;
    buffer_format(&text, "bind 127.0.0.1\nport %d\nsave \"\"\nlogfile log\n%s\n", ntohs(address.sin_port), config);
    ck_assert(file_replace("redis.conf", buffer_slice(&text), 0600, &error));
    buffer_free(&text);
    server = fork();
    if (server == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("redis-server", "redis-server", "redis.conf", nullptr);
        _exit(127);
    }
    rig_call("PING");
}

const char *rig_call(const char *format, ...)
{
    struct buffer bytes = {};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&bytes, format, arguments);
    va_end(arguments);
    buffer_add_text(&bytes, "\r\n");
    int fd = connect_to_server();
    struct error error;
    ck_assert(file_write(fd, "server", buffer_slice(&bytes), &error));
    bytes.length = 0;
    struct resp_progress progress = {};
    struct slice reply;
    while (resp_read_reply(&progress, buffer_slice(&bytes), 1 << 20, &reply, &error) != RESP_COMPLETE) {
        ssize_t count = read(fd, buffer_reserve(&bytes, 4096), 4096);
        ck_assert(count > 0);
        bytes.length += (size_t)count;
    }
    close(fd);
    struct resp_value value;
    resp_next(&reply, &value);
    reply_text.length = 0;
    buffer_add_slice(&reply_text, value.text);
    if (value.type == RESP_INTEGER)
        buffer_add_integer(&reply_text, value.number);
    buffer_free(&bytes);
    return buffer_text(&reply_text);
}

void rig_log_in_as(char *user)
{
    rig.group.settings.auth_user = user;
    rig.group.settings.auth_pass = "hunter2";
}

void rig_apply(struct effect effect)
{
    effect.link = &rig.node.link;
    ck_assert(probe_apply(rig.probe, &effect));
}

void rig_await(struct effect effect, enum input_type type)
{
    int before = rig.counts[type];
    rig_apply(effect);
    ck_assert_int_eq(rig.counts[type], before);
    RUN_UNTIL(rig.counts[type] > before);
}

void rig_connect(void)
{
    int subscriptions = rig.counts[INPUT_GOSSIP];
    rig_await((struct effect){.type = EFFECT_CONNECT}, INPUT_LINK_UP);
    rig_await((struct effect){.type = EFFECT_INFO}, INPUT_RIGHTS);
    RUN_UNTIL(rig.counts[INPUT_GOSSIP] > subscriptions);
}

void rig_restart_probe(void)
{
    probe_free(rig.probe);
    rig.node.link.transport = nullptr;
    rig.probe = probe_new(test_network, resolver, &rig.options);
    rig_connect();
}
