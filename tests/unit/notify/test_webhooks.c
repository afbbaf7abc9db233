#include "net/clock.h"
#include "net/resolver.h"
#include "notify/webhooks.h"
#include "tests/unit/unit.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

static char directory[] = "/tmp/picket-webhooks-XXXXXX";
static char url[64];
static int listener;
static struct ev_loop *loop;
static struct resolver *resolver;
static struct supervisor *supervisor;
static struct webhooks *webhooks;

static void settle(void *owner)
{
    (void)owner;
}

static void start_webhooks(void)
{
    static char *const events[] = {"+tilt"};
    struct error error;
    struct webhook_options options = {.name = "ops", .place = "s.conf:1", .url = url, .events = {events, 1}};
    webhooks = webhooks_new(
        &(struct webhook_setup){loop, resolver, supervisor, directory, &options, 1, settle, nullptr}, &error);
    ck_assert_msg(webhooks, "%s", error.message);
    webhooks_start(webhooks);
}

/* The port refuses connections until a test listens on it. */
static void set_up(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    ck_assert_int_ge(listener, 0);
    ck_assert_int_eq(bind(listener, (struct sockaddr *)&address, size), 0);
    ck_assert_int_eq(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    text_format(url, sizeof url, "http://127.0.0.1:%d/hidden", ntohs(address.sin_port));
    ck_assert_ptr_nonnull(mkdtemp(directory));

    struct supervisor_options options = {.id = "0123456789012345678901234567890123456789"};
    periods_init(&options.periods);
    supervisor = supervisor_new(&options, 0, 1, clock_now_ms());
    loop = ev_loop_new(0);
    resolver = resolver_new(loop);
    start_webhooks();
}

static void tear_down(void)
{
    webhooks_free(webhooks);
    resolver_free(resolver);
    supervisor_free(supervisor);
    ev_loop_destroy(loop);
    close(listener);
    char path[sizeof directory + sizeof "/webhooks.spare"];
    unlink(text_format(path, sizeof path, "%s/webhooks", directory));
    unlink(text_format(path, sizeof path, "%s/webhooks.spare", directory));
    rmdir(directory);
}

static struct webhook_status status(void)
{
    struct webhook_status status;
    ck_assert(!webhooks_status(webhooks, 1, &status));
    ck_assert(webhooks_status(webhooks, 0, &status));
    return status;
}

static void keep_status(void *owner, const struct http_result *result)
{
    *(int *)owner = result->status;
}

START_TEST(the_status_shows_the_queue_and_its_last_error)
{
    webhooks_note_event(webhooks, &(struct event){.type = EVENT_TILT, .payload = "#tilt mode entered"});
    while (!status().failed_attempts)
        ev_run(loop, EVRUN_ONCE);
    struct webhook_status after = status();
    ck_assert_int_eq(after.queued, 1);
    ck_assert_int_eq(after.delivered, 0);
    ck_assert_ptr_nonnull(strstr(after.last_error, "connect"));
    ck_assert_ptr_null(strstr(after.last_error, "hidden"));
}

START_TEST(stopping_saves_what_was_only_just_queued)
{
    webhooks_note_event(webhooks, &(struct event){.type = EVENT_TILT, .payload = "#tilt mode entered"});
    webhooks_free(webhooks);
    start_webhooks();
    ck_assert_int_eq(status().queued, 1);
}

START_TEST(a_trial_passes_the_filter_and_reports_the_answer)
{
    static const char answer[] = "HTTP/1.1 204 No Content\r\n\r\n";
    int result = -1, caller;
    ck_assert_int_eq(listen(listener, 1), 0);
    ck_assert(!webhooks_send_trial(webhooks, slice_of("other"), keep_status, &result));
    ck_assert(webhooks_send_trial(webhooks, slice_of("ops"), keep_status, &result));
    while ((caller = accept(listener, nullptr, nullptr)) < 0)
        ev_run(loop, EVRUN_NOWAIT);
    char request[4096] = {};
    while (!strstr(request, "\"type\":\"webhook.trial\"")) {
        ev_run(loop, EVRUN_NOWAIT);
        (void)recv(caller, request, sizeof request - 1, MSG_PEEK | MSG_DONTWAIT);
    }
    ck_assert_int_eq(write(caller, answer, strlen(answer)), strlen(answer));
    while (result < 0)
        ev_run(loop, EVRUN_ONCE);
    ck_assert_int_eq(result, 204);
    close(caller);
}

void unit_register(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, the_status_shows_the_queue_and_its_last_error);
    tcase_add_test(tests, stopping_saves_what_was_only_just_queued);
    tcase_add_test(tests, a_trial_passes_the_filter_and_reports_the_answer);
}
