#include "probe/info_cache.h"
#include "probe/info_parse.h"
#include "tests/unit/unit.h"

#define ID_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define ID_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define NO_ID "0000000000000000000000000000000000000000"

static struct parsed_info parsed;

static const struct node_info *parse(const char *text)
{
    info_parse(slice_of(text), &parsed);
    return &parsed.reply.info;
}

START_TEST(a_promoted_primary_tells_its_fork_followers_and_keys)
{
    const struct node_info *info =
        parse("# Server\r\nredis_version:7.2.4\r\nconfig_file:/r.conf\r\naof_enabled:1\r\n\r\nrole:master\r\n"
              "slave0:ip=::1,port=6380,state=online,offset=9,lag=0,type=replica\r\n"
              "slave1:ip=10.0.0.9,port=0,state=online\r\nslave2:ip=db.example,port=6381,state=wait_bgsave\r\n"
              "master_replid:" ID_A "\r\nmaster_replid2:" ID_B "\r\nmaster_repl_offset:90\r\nsecond_repl_offset:15\r\n"
              "db3:keys=2,expires=0\r\ndb9:keys=5,expires=1\r\ndb0_distrib_strings_sizes:2=1\r\n");
    ck_assert(info->role == ROLE_PRIMARY && info->offset == 90 && info->fork_offset == 14);
    ck_assert(info->append_only && info->has_config_file && parsed.version == SERVER_VERSION(7, 2));
    ck_assert_str_eq(info->parent_history, ID_B);
    ck_assert(info->keys == 7 && info->databases == 2 && info->first_database == 3);
    ck_assert(parsed.reply.follower_count == 2 && parsed.followers[0].online && !parsed.followers[1].online);
    ck_assert_str_eq(parsed.followers[0].address.host, "::1");
}

START_TEST(a_parked_replica_has_port_zero_and_its_own_offset)
{
    const struct node_info *info =
        parse("role:slave\r\nmaster_host:127.0.0.1\r\nmaster_port:0\r\nmaster_link_status:down\r\n"
              "slave_repl_offset:7\r\nmaster_link_down_since_seconds:-1\r\nslave_priority:0\r\nreplica_announced:0\r\n"
              "master_replid2:" NO_ID "\r\nmaster_repl_offset:90\r\nsecond_repl_offset:-1\r\nconfig_file:\r\n");
    ck_assert(info->role == ROLE_REPLICA && info->offset == 7 && info->link_down_s == -1 && !info->link_up);
    ck_assert(info->upstream.port == 0 && info->priority == 0 && !info->announced && !info->has_config_file);
    ck_assert(info->parent_history[0] == '\0' && info->fork_offset == -1);
    ck_assert_str_eq(info->upstream.host, "127.0.0.1");
}

START_TEST(a_replica_that_awaits_a_full_sync_keeps_its_offset)
{
    ck_assert_int_eq(parse("role:slave\nslave_repl_offset:1\nmaster_replid:" ID_A "\nmaster_repl_offset:90\n")->offset,
                     90);
}

START_TEST(an_old_server_gets_the_defaults)
{
    const struct node_info *info = parse("redis_version:2.8.4\r\nuptime_in_seconds:3\r\nrole:slave\r\n"
                                         "master_link_status:down\r\nmaster_link_down_since_seconds:1700000000\r\n"
                                         "slave0:10.0.0.2,6380,online\r\n");
    ck_assert(info->priority == 100 && info->announced && info->min_replicas_good == -1 && !info->history[0]);
    ck_assert_int_eq(info->link_down_s, -1);
    ck_assert(parsed.reply.follower_count == 1 && parsed.followers[0].online);
}

START_TEST(nonsense_is_passed_over)
{
    const struct node_info *info = parse("role:sentinel\nrun_id:short\nslave_priority:9223372036854775807\n:\n"
                                         "db0:keys=-4\nslave0:ip=a b,port=1\nslave1:");
    ck_assert(info->role == ROLE_UNKNOWN && !info->run_id[0] && info->priority == 100 && info->keys == 0);
    ck_assert_uint_eq(parsed.reply.follower_count, 0);
}

START_TEST(endless_followers_and_names_are_bounded_and_cached_exactly)
{
    struct buffer text = {};
    for (int i = 0; i < 5000; i++)
        buffer_format(&text, "slave%d:ip=10.0.0.1,port=%d\r\n\r\n", i, i + 1);
    buffer_add_text(&text, "unfinished:");
    parse(buffer_text(&text));
    ck_assert_uint_eq(parsed.reply.follower_count, MAX_REPLICAS);
    struct info_names names = {};
    struct buffer packed = {};
    struct buffer unpacked = {};
    info_pack(&names, buffer_slice(&text), &packed);
    info_unpack(&names, buffer_slice(&packed), &unpacked);
    ck_assert(names.count == 2048 && strcmp(buffer_text(&unpacked), buffer_text(&text)) == 0);
    info_names_free(&names);
    buffer_free(&packed);
    buffer_free(&unpacked);
    buffer_free(&text);
}

void unit_register(TCase *tests)
{
    tcase_add_test(tests, a_promoted_primary_tells_its_fork_followers_and_keys);
    tcase_add_test(tests, a_parked_replica_has_port_zero_and_its_own_offset);
    tcase_add_test(tests, a_replica_that_awaits_a_full_sync_keeps_its_offset);
    tcase_add_test(tests, an_old_server_gets_the_defaults);
    tcase_add_test(tests, nonsense_is_passed_over);
    tcase_add_test(tests, endless_followers_and_names_are_bounded_and_cached_exactly);
}
