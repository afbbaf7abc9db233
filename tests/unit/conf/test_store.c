/* Starts and stops a real core on a real store, with no network, and edits the file in between. */
#include "tests/unit/conf/scratch.h"

#include "base/memory.h"
#include "base/words.h"
#include "conf/store.h"

#include <ev.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define MONITOR "sentinel monitor g 10.0.0.1 1 2\n"
#define TEMPLATE MONITOR "sentinel parallel-syncs g 2\n"
#define ID_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define ID_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define PEER_A "sentinel known-sentinel g 10.0.1.1 1 " ID_A "\n"
#define PEER_B "sentinel known-sentinel g 10.0.1.2 1 " ID_B "\n"
/* As stock leaves it after a failover from 10.0.0.1 to 10.0.0.2. */
#define FAILED_OVER \
    "sentinel monitor g 10.0.0.2 1 2\nsentinel config-epoch g 5\nsentinel leader-epoch g 6\n" \
    "sentinel known-replica g 10.0.0.1 1\nsentinel known-replica g 10.0.0.3 1\n" PEER_A PEER_B

static int64_t now_ms = CLOCK_ORIGIN_MS;
static struct error error;
static struct ev_loop *loop;
static struct config *config;
static struct store *store;
static struct supervisor *supervisor;
static struct buffer notes;
static bool saved_primary_answers;

static void carry_out(void)
{
    struct effect effect;
    bool save = false;
    while (supervisor_next_effect(supervisor, &effect))
        save |= effect.type == EFFECT_SAVE;
    if (save)
        store_save(store);
}

static void on_saved(void *context, const char *failure)
{
    (void)context;
    ck_assert_pstr_eq(failure, nullptr);
    supervisor_step(supervisor, &(struct input){.type = INPUT_SAVED, .ok = true}, now_ms);
    carry_out();
}

static void on_warning(void *context, const char *message)
{
    (void)context;
    ck_abort_msg("%s", message);
}

static struct config *load(void)
{
    struct config *loaded = config_load(&(struct config_source){.path = "s.conf"}, &error);
    ck_assert_msg(loaded, "%s in:\n%s", error.message, scratch_read("s.conf").data);
    return loaded;
}

static void stop(void)
{
    if (!store)
        return;
    store_close(store);
    supervisor_free(supervisor);
    config_free(config);
    ev_loop_destroy(loop);
    buffer_free(&notes);
    store = nullptr;
}

static void restart(void)
{
    stop();
    loop = ev_loop_new(EVFLAG_AUTO);
    config = load();
    store = store_open(config, false, &error);
    ck_assert_msg(store, "%s", error.message);
    struct supervisor_options options = {.announce_port = 1};
    periods_init(&options.periods);
    TEXT_SET(options.id, config->id);
    supervisor = supervisor_new(&options, config->current_epoch, 1, now_ms);
    for (struct group_config *group = config->groups; group; group = group->hh.next) {
        store_settle(store, group, saved_primary_answers);
        ck_assert(supervisor_add_group(supervisor, group->name, &group->settings, &group->record, group->remembered,
                                       now_ms, &error));
    }
    for (size_t i = 0; i < config->notes.count; i++)
        buffer_format(&notes, "%s\n", config->notes.items[i]);
    ck_assert_msg(store_start(store, supervisor, loop, &(struct store_hooks){on_saved, on_warning, nullptr}, &error),
                  "%s", error.message);
    carry_out();
}

enum mode {
    WRITABLE,
    READ_ONLY,
    MODES
};

static void start_on(const char *text, enum mode mode)
{
    stop();
    scratch_write("s.conf", text);
    ck_assert_int_eq(chmod("s.conf", mode == READ_ONLY ? 0440 : 0640), 0);
    restart();
}

static const char *file(void)
{
    return scratch_read("s.conf").data;
}

/* Stops, replaces some text in the file as it is then, and starts. */
static void edit(const char *from, const char *to, enum mode mode)
{
    stop();
    const char *text = file();
    assert_contains(text, from);
    const char *at = strstr(text, from);
    char *edited = memory_format("%.*s%s%s", (int)(at - text), text, to, at + strlen(from));
    start_on(edited, mode);
    free(edited);
}

static void on_synced(void *context, const char *failure)
{
    ck_assert_pstr_eq(failure, nullptr);
    *(bool *)context = true;
}

static void sync_all(void)
{
    bool synced = false;
    store_sync(store, true, now_ms, on_synced, &synced);
    carry_out();
    while (!synced)
        ev_run(loop, EVRUN_ONCE);
}

static struct group *find(const char *name)
{
    return supervisor_find_group(supervisor, slice_of(name));
}

/* A null name means SENTINEL CONFIG SET. */
static void set(const char *name, const char *line)
{
    struct words words = {};
    ck_assert(words_split(&words, slice_of(line), &error));
    const struct setting *setting = setting_find(name ? &group_table : &sentinel_table, words.items[0]);
    ck_assert_msg(store_set(store, name ? find(name) : nullptr, setting, words.items + 1, words.count - 1, &error),
                  "%s", error.message);
    words_free(&words);
    sync_all();
}

static void monitor(const char *name, uint16_t port)
{
    struct group_settings settings;
    config_default_settings(&settings);
    settings.quorum = 3;
    struct group_record record = {.primary = {"10.0.0.9", port}};
    store_note_added(store, supervisor_add_group(supervisor, name, &settings, &record, false, now_ms, &error));
    sync_all();
}

static void remove_group(const char *name)
{
    store_note_removed(store, find(name));
    supervisor_remove_group(find(name), now_ms);
    sync_all();
}

static void assert_topology(const char *primary, int64_t config_epoch, size_t replicas, size_t members)
{
    struct group_record record;
    group_record_take(find("g"), &record);
    ck_assert_str_eq(record.primary.host, primary);
    ck_assert_int_eq(record.config_epoch, config_epoch);
    ck_assert_int_eq(record.replica_count, replicas);
    ck_assert_int_eq(record.member_count, members);
    group_record_free(&record);
}

/* The template names 10.0.0.1, and the state has moved on from it. */
static void fail_over_from_template(enum mode mode)
{
    start_on(MONITOR, mode);
    start_on(FAILED_OVER, WRITABLE);
    assert_contains(buffer_text(&notes), "believing the file (10.0.0.2:1), whose epoch 5 is above the saved 0");
}

START_TEST(a_template_loses_no_topology_vote_or_id)
{
    fail_over_from_template(_i);
    char id[ID_SIZE];
    TEXT_SET(id, config->id);
    for (int i = 0; i < 2; i++) {
        start_on(MONITOR, _i);
        assert_topology("10.0.0.2", 5, 2, 2);
        ck_assert(find("g")->ballot.epoch == 6 && supervisor->current_epoch == 6);
        ck_assert_str_eq(config->id, id);
        assert_contains(buffer_text(&notes),
                        "believing the saved state (10.0.0.2:1, epoch 5), not the file (10.0.0.1:1)");
    }
    if (_i == READ_ONLY)
        ck_assert_str_eq(file(), MONITOR);
    else
        assert_contains(file(), "sentinel monitor g 10.0.0.2 1 2\n");
}
END_TEST

START_TEST(a_file_that_lags_by_a_failover_is_no_edit)
{
    fail_over_from_template(WRITABLE);
    start_on("sentinel monitor g 10.0.0.3 1 2\nsentinel config-epoch g 4\n", WRITABLE);
    assert_topology("10.0.0.2", 5, 2, 2);
}
END_TEST

START_TEST(an_edited_address_wins_unless_the_saved_primary_answers)
{
    fail_over_from_template(WRITABLE);
    saved_primary_answers = true;
    edit("monitor g 10.0.0.2", "monitor g 10.0.0.3", WRITABLE);
    assert_topology("10.0.0.2", 5, 2, 2);
    assert_contains(buffer_text(&notes), "10.0.0.2:1 still answers as a primary");

    saved_primary_answers = false;
    edit("monitor g 10.0.0.2", "monitor g 10.0.0.3", WRITABLE);
    assert_topology("10.0.0.3", 5, 2, 2);

    /* Another server altogether must not be given the old one's replicas. */
    edit("monitor g 10.0.0.3", "monitor g 10.0.9.9", WRITABLE);
    assert_topology("10.0.9.9", 5, 0, 2);
    ck_assert_int_eq(find("g")->ballot.epoch, 6);
}
END_TEST

START_TEST(a_peer_deleted_from_the_rewritten_file_is_forgotten)
{
    start_on(FAILED_OVER, WRITABLE);
    edit(PEER_A, "", WRITABLE);
    assert_topology("10.0.0.2", 5, 2, 1);
    restart();
    assert_topology("10.0.0.2", 5, 2, 1);
}
END_TEST

START_TEST(a_set_lasts_until_that_setting_is_edited)
{
    start_on(TEMPLATE, _i);
    set("g", "parallel-syncs 7");
    set("g", "quorum 4");
    set("g", "crash-failover no");
    set(nullptr, "announce-port 9");
    for (int i = 0; i < 4; i++) {
        if (i % 2)
            start_on(TEMPLATE, _i);
        else
            restart();
        const struct group_settings *settings = &find("g")->settings;
        ck_assert(settings->parallel_syncs == 7 && settings->quorum == 4 && config->announce_port == 9);
        ck_assert_int_eq(settings->crash_failover, CRASH_FAILOVER_NO);
        assert_lacks(file(), "crash-failover");
    }
    start_on(MONITOR "sentinel parallel-syncs g 3\n", _i);
    ck_assert(find("g")->settings.parallel_syncs == 3 && find("g")->settings.quorum == 4);
    assert_contains(buffer_text(&notes), "parallel-syncs of g: believing the file");
    start_on(TEMPLATE, _i);
    ck_assert_int_eq(find("g")->settings.parallel_syncs, 2);
}
END_TEST

START_TEST(editing_a_setting_back_to_its_old_value_counts)
{
    start_on(TEMPLATE, WRITABLE);
    set("g", "parallel-syncs 7");
    edit("parallel-syncs g 7", "parallel-syncs g 2", WRITABLE);
    ck_assert_int_eq(find("g")->settings.parallel_syncs, 2);
}
END_TEST

START_TEST(added_and_removed_groups_stay_so)
{
    start_on(TEMPLATE, _i);
    monitor("new \xff'", 5);
    set("new \xff'", "auth-pass \"a \\\"b\\n\"");
    remove_group("g");
    for (int i = 0; i < 4; i++) {
        if (i % 2)
            start_on(TEMPLATE, _i);
        else
            restart();
        ck_assert_ptr_null(find("g"));
        ck_assert_str_eq(find("new \xff'")->settings.auth_pass, "a \"b\n");
        ck_assert_int_eq(find("new \xff'")->settings.quorum, 3);
    }
    start_on("sentinel monitor g 10.0.0.7 1 2\n", _i);
    assert_topology("10.0.0.7", 0, 0, 0);
}
END_TEST

START_TEST(a_group_removed_and_added_again_starts_afresh)
{
    start_on(TEMPLATE, _i);
    remove_group("g");
    monitor("g", 5);
    for (int i = 0; i < 3; i++) {
        if (i % 2)
            start_on(TEMPLATE, _i);
        else
            restart();
        assert_topology("10.0.0.9", 0, 0, 0);
        ck_assert(find("g")->settings.parallel_syncs == 1 && find("g")->settings.quorum == 3);
    }
}
END_TEST

START_TEST(a_group_deleted_from_the_file_is_dropped)
{
    start_on(FAILED_OVER, WRITABLE);
    monitor("new", 5);
    edit("sentinel monitor g 10.0.0.2 1 2\n", "", WRITABLE);
    assert_contains(buffer_text(&notes), "Dropping g");
    assert_lacks(file(), " g ");
    edit("sentinel monitor new 10.0.0.9 5 3\n", "", WRITABLE);
    ck_assert_ptr_null(supervisor->groups);
    start_on(MONITOR, WRITABLE);
    assert_topology("10.0.0.1", 0, 0, 0);
}
END_TEST

START_TEST(a_restart_before_the_peers_were_heard_does_not_make_the_state_trusted)
{
    start_on(MONITOR, WRITABLE);
    restart();
    ck_assert(find("g")->blank);
    supervisor_step(supervisor, &(struct input){.type = INPUT_TIME}, now_ms);
    carry_out();
    while (find("g")->blank) {
        now_ms = supervisor_wake_ms(supervisor) + 1;
        supervisor_step(supervisor, &(struct input){.type = INPUT_TIME}, now_ms);
        carry_out();
    }
    sync_all();
    restart();
    ck_assert(!find("g")->blank);
}
END_TEST

START_TEST(an_emptied_file_drops_nothing)
{
    start_on(FAILED_OVER, WRITABLE);
    stop();
    scratch_write("s.conf", "");
    struct config *emptied = load();
    ck_assert_ptr_null(store_open(emptied, false, &error));
    assert_contains(error.message, "s.conf is empty");
    config_free(emptied);
    start_on("sentinel monitor g 10.0.0.2 1 2\n", WRITABLE);
    assert_topology("10.0.0.2", 5, 2, 2);
}
END_TEST

START_TEST(a_rewrite_keeps_comments_order_mode_and_fresh_edits)
{
    start_on("# mine\r\nsentinel parallel-syncs g 2 # few\r\nport 1\r\nSENTINEL monitor g 10.0.0.1 1 2 # main\r\n"
             "sentinel myid " ID_A "\r\n",
             WRITABLE);
    char *edited = memory_format("sentinel failover-timeout g 8\r\n%s", file());
    scratch_write("s.conf", edited);
    free(edited);
    chmod("s.conf", 0640);
    set("g", "parallel-syncs 7");
    set("g", "rename-command CONFIG 'a b'");
    assert_contains(file(), "sentinel failover-timeout g 8\r\n# mine\r\nsentinel parallel-syncs g 7 # few\r\nport 1\r\n"
                            "SENTINEL monitor g 10.0.0.1 1 2 # main\r\nsentinel myid " ID_A "\r\n"
                            "sentinel current-epoch 0\r\n# Generated by CONFIG REWRITE\r\n"
                            "sentinel config-epoch g 0\r\nsentinel leader-epoch g 0\r\n"
                            "sentinel rename-command g CONFIG \"a b\"\r\n#");
    struct stat status;
    ck_assert(stat("s.conf", &status) == 0 && (status.st_mode & 0777) == 0640);
    ck_assert_int_eq(unlink("s.conf"), 0);
    sync_all();
    assert_contains(file(), "# mine\r\nsentinel parallel-syncs g 7");
}
END_TEST

static void count_change(void *context, struct group *group)
{
    (void)group;
    ++*(int *)context;
}

START_TEST(a_secret_stays_in_the_file_that_holds_it)
{
    scratch_write("secret", "hunter2\n");
    scratch_write("more.conf",
                  "sentinel sentinel-pass hunter2\nsentinel monitor h 10.0.0.5 1 1\nsentinel auth-pass h hunter2\n");
    start_on(MONITOR "sentinel auth-pass-file g secret\ninclude more.conf\n", WRITABLE);
    set("g", "auth-pass other");
    set(nullptr, "sentinel-pass other");
    remove_group("h");
    int changes = 0;
    ck_assert(store_reload_secrets(store, count_change, &changes, &error) && changes == 0);
    assert_lacks(scratch_read("s.conf.state/state").data, "hunter2");
    restart();
    ck_assert_ptr_null(find("h"));
    ck_assert_str_eq(find("g")->settings.auth_pass, "other");
    ck_assert_str_eq(config->sentinel_pass.value, "other");
    assert_lacks(file(), "hunter2");
    assert_lacks(file(), "other");

    scratch_write("secret", "");
    ck_assert(!store_reload_secrets(store, count_change, &changes, &error) && changes == 0);
    scratch_write("secret", "rotated");
    ck_assert(store_reload_secrets(store, count_change, &changes, &error) && changes == 1);
    ck_assert_str_eq(find("g")->settings.auth_pass, "rotated");
}
END_TEST

START_TEST(the_directory_is_private_locked_and_kept)
{
    struct stat status;
    ck_assert_int_eq(mkdir("work", 0755), 0);
    scratch_write("s.conf", "dir work\n");
    ck_assert_int_eq(chmod(".", 0500), 0);
    restart();
    ck_assert(stat("work/s.conf.state", &status) == 0 && (status.st_mode & 0777) == 0700);
    ck_assert_int_eq(chmod(".", 0700), 0);
    restart();
    assert_contains(store_directory(store), "/work/s.conf.state");

    struct config *second = load();
    ck_assert_ptr_null(store_open(second, false, &error));
    assert_contains(error.message, "another Picket is using");
    char *list = memory_format("%s/unit:/elsewhere", second->dir);
    setenv("STATE_DIRECTORY", list, 1);
    free(list);
    config_free(second);
    restart();
    ck_assert_int_eq(access("work/unit/state", F_OK), 0);
    start_on("sentinel state-dir named\n", WRITABLE);
    ck_assert_int_eq(access("named/state", F_OK), 0);
}
END_TEST

static uint64_t random_state;

static unsigned pick(unsigned choices)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(random_state >> 33) % choices;
}

static char *describe_groups(void)
{
    struct buffer text = {};
    for (const char *name = "g\0h\0i\0"; *name; name += 2) {
        const struct group *group = find(name);
        if (group)
            buffer_format(&text, "%s %d: %d %d %s; ", name, group->primary->link.address.port,
                          (int)group->settings.quorum, (int)group->settings.parallel_syncs,
                          group->settings.auth_pass ? group->settings.auth_pass : "-");
    }
    return buffer_text(&text);
}

static void run_random_command(void)
{
    static const char *const names[] = {"g", "h", "i"};
    static const char *const settings[] = {"quorum 1",         "quorum 2",    "parallel-syncs 1", "parallel-syncs 2",
                                           "parallel-syncs 3", "auth-pass x", "auth-pass y",      "auth-pass ''"};
    const char *name = names[pick(COUNT_OF(names))];
    if (!find(name))
        monitor(name, 1 + pick(2));
    else if (pick(4) == 0)
        remove_group(name);
    else
        set(name, settings[pick(COUNT_OF(settings))]);
}

/* With nobody editing, a restart changes nothing: neither on the rewritten file nor on a fresh copy of the template. */
START_TEST(no_sequence_of_commands_and_restarts_loses_a_change)
{
    static const char template[] = TEMPLATE "sentinel monitor h 10.0.0.9 1 2\nsentinel auth-pass h x\n";
    enum mode mode = _i % 4 == 0 ? READ_ONLY : WRITABLE;
    random_state = _i;
    start_on(template, mode);
    for (int round = 0; round < 12; round++) {
        for (unsigned i = pick(4); i > 0; i--)
            run_random_command();
        char *before = describe_groups();
        if (pick(3) == 0)
            start_on(template, mode);
        else
            restart();
        char *after = describe_groups();
        ck_assert_msg(strcmp(before, after) == 0, "round %d: %s became %s\n%s", round, before, after,
                      buffer_text(&notes));
        free(before);
        free(after);
    }
}
END_TEST

START_TEST(a_change_that_was_saved_but_not_yet_rewritten_is_kept)
{
    start_on(TEMPLATE, WRITABLE);
    set("g", "parallel-syncs 5");
    char *lagging = memory_copy_text(file());
    bool synced = false;
    ck_assert(store_set(store, find("g"), setting_find(&group_table, slice_of("parallel-syncs")),
                        &(struct slice){"6", 1}, 1, &error));
    store_sync(store, false, now_ms, on_synced, &synced);
    carry_out();
    start_on(lagging, WRITABLE);
    ck_assert(!synced);
    ck_assert_int_eq(find("g")->settings.parallel_syncs, 6);
    assert_contains(file(), "parallel-syncs g 6");
    free(lagging);
}
END_TEST

void unit_register(TCase *tests)
{
    scratch_register(tests);
    tcase_add_checked_fixture(tests, nullptr, stop);
    tcase_add_loop_test(tests, a_template_loses_no_topology_vote_or_id, 0, MODES);
    tcase_add_test(tests, a_file_that_lags_by_a_failover_is_no_edit);
    tcase_add_test(tests, an_edited_address_wins_unless_the_saved_primary_answers);
    tcase_add_test(tests, a_peer_deleted_from_the_rewritten_file_is_forgotten);
    tcase_add_loop_test(tests, a_set_lasts_until_that_setting_is_edited, 0, MODES);
    tcase_add_test(tests, editing_a_setting_back_to_its_old_value_counts);
    tcase_add_loop_test(tests, added_and_removed_groups_stay_so, 0, MODES);
    tcase_add_loop_test(tests, a_group_removed_and_added_again_starts_afresh, 0, MODES);
    tcase_add_test(tests, a_group_deleted_from_the_file_is_dropped);
    tcase_add_test(tests, a_restart_before_the_peers_were_heard_does_not_make_the_state_trusted);
    tcase_add_test(tests, an_emptied_file_drops_nothing);
    tcase_add_test(tests, a_rewrite_keeps_comments_order_mode_and_fresh_edits);
    tcase_add_test(tests, a_secret_stays_in_the_file_that_holds_it);
    tcase_add_test(tests, the_directory_is_private_locked_and_kept);
    tcase_add_loop_test(tests, no_sequence_of_commands_and_restarts_loses_a_change, 0, 12);
    tcase_add_test(tests, a_change_that_was_saved_but_not_yet_rewritten_is_kept);
}
