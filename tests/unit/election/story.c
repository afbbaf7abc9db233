#include "tests/unit/election/story.h"

#include <stdlib.h>
#include <string.h>

constexpr int64_t PATIENCE_US = 60 * SECOND;

static struct world *world;
static char *trace;
static size_t trace_size, trace_read;

static const char *unread(void)
{
    ck_assert_int_eq(fflush(world->trace), 0);
    return trace + trace_read;
}

/* Check's own messages are too short for a trace. */
static void require(bool holds, const char *what, const char *detail)
{
    if (!holds)
        (void)fputs(unread(), stderr);
    ck_assert_msg(holds, "%s: %s", what, detail);
}

static void pass_us(int64_t duration_us)
{
    world_run(world, world->now_us + duration_us);
    if (world->failed_check)
        require(false, world->failed_check, world->failure);
}

void story_begin(struct plan plan)
{
    world = world_new(1);
    world->trace = open_memstream(&trace, &trace_size);
    ck_assert_ptr_nonnull(world->trace);
    trace_read = 0;
    fleet_start(world, &plan);
    pass_ms(5000);
    trace_read = strlen(unread());
}

void story_begin_with_keys(enum version version, enum persistence persistence, bool stock_acl)
{
    struct plan plan = plan_default();
    plan.version = version;
    plan.persistence = persistence;
    plan.stock_acl = stock_acl;
    plan.priorities[1] = 10;
    story_begin(plan);
    write_to("n1", 5);
}

void story_end(void)
{
    pass_us(0);
    ck_assert_int_eq(fclose(world->trace), 0);
    free(trace);
    fleet_free(world);
}

struct world *the_world(void)
{
    return world;
}

struct shard *the_group(void)
{
    return &world->shards[0];
}

struct watcher *watcher(const char *name)
{
    return world->watchers[name[0] - 'a'];
}

struct server *server(const char *name)
{
    return &the_group()->servers[name[1] - '1'];
}

static int host_of(const char *name)
{
    return name[0] == 'n' ? server(name)->process.host : watcher(name)->process.host;
}

void pass_ms(int64_t duration_ms)
{
    pass_us(duration_ms * MS);
}

/* What follows the first line that starts so after its time, or null. */
static const char *find_line(const char *text, struct slice start)
{
    for (const char *end = strchr(text, '\n'); end; text = end + 1, end = strchr(text, '\n')) {
        const char *line = strchr(text + strspn(text, " "), ' ') + 1;
        if (strncmp(line, start.data, start.length) == 0)
            return end + 1;
    }
    return nullptr;
}

void pass_until(const char *line)
{
    int64_t limit_us = world->now_us + PATIENCE_US;
    for (size_t searched = 0; !find_line(unread() + searched, slice_of(line));) {
        searched = strlen(unread());
        if (world->now_us > limit_us)
            require(false, "never happens", line);
        pass_us(world->plan.latency_us / 4);
    }
}

void cut(const char *one, const char *other)
{
    network_cut(world, host_of(one), host_of(other));
    network_cut(world, host_of(other), host_of(one));
}

void mend(const char *one, const char *other)
{
    network_mend(world, host_of(one), host_of(other));
    network_mend(world, host_of(other), host_of(one));
}

void between(const char *name, const char *const *others, void (*change)(const char *, const char *))
{
    for (; *others; others++)
        change(name, *others);
}

void slow(const char *from, const char *to, int64_t delay_us)
{
    network_slow(world, host_of(from), host_of(to), delay_us);
}

void clear(const char *from, const char *to)
{
    network_clear(world, host_of(from), host_of(to));
}

void write_to(const char *name, int count)
{
    for (int i = 0; i < count; i++)
        require(server_write(server(name)), "refuses a write", name);
    pass_ms(5);
}

void restart_watcher(const char *name)
{
    watcher_kill(watcher(name));
    watcher_start(watcher(name));
}

static void send_question(struct socket *socket, struct packet *packet)
{
    if (packet->type == PACKET_OPENED)
        socket_send(socket, socket->owner);
}

void ask(const char *candidate, const char *voter, enum intent intent, int64_t epoch)
{
    const struct view *view = &the_group()->views[watcher(candidate)->index];
    struct question question = {.primary = view->primary->process.address,
                                .epoch = epoch,
                                .intent = intent,
                                .detailed = !watcher(candidate)->is_stock,
                                .config_epoch = view->epoch};
    TEXT_SET(question.asker, watcher(candidate)->id);
    TEXT_SET(question.group, the_group()->name);
    socket_connect(&watcher(candidate)->process, &watcher(voter)->process, SECOND, send_question,
                   packet_of_question(world, &question));
    pass_ms(10);
}

void assert_trace(const char *lines)
{
    const char *text = unread();
    for (struct slice rest = slice_of(lines); rest.length > 0 && text;) {
        struct slice line = slice_cut(&rest, '\n');
        text = find_line(text, line);
        require(text, "missing from the trace", line.data);
    }
    trace_read = text ? (size_t)(text - trace) : trace_size;
}

void assert_not_in_trace(const char *text)
{
    require(!strstr(unread(), text), "in the trace", text);
}

void assert_settles_on(const char *name, int keys)
{
    int64_t limit_us = world->now_us + PATIENCE_US;
    while (world->now_us < limit_us && (checks_unsettled(world) || the_group()->reigning != server(name)))
        pass_ms(50);
    const char *amiss = checks_unsettled(world);
    require(!amiss, "does not settle", amiss ? amiss : "");
    require(the_group()->reigning == server(name), "the primary is another", the_group()->reigning->process.name);
    require(writes_count(server(name)->data.writes) == keys, "has the wrong number of keys", name);
}
