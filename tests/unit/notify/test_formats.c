#include "base/memory.h"
#include "notify/endpoint.h"
#include "notify/json_text.h"
#include "notify/report.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

static json_t *report_about(const char *group, enum report_status status)
{
    struct report report = {.type = REPORT_NODE_DOWN, .status = status, .topic = topic_of(REPORT_NODE_DOWN, group, "")};
    json_t *facts = json_pack("{s:o,s:s,s:s}", "group", json_text(group), "role", "replica", "address", "h:1");
    report_compose(&report, facts, nullptr, "me", 1500);
    json_decref(facts);
    return report.json;
}

/* Takes over the reports. The caller frees the body. */
static char *body_of(struct webhook_options options, const char *content_type, json_t *reports)
{
    struct format format;
    struct error error;
    struct buffer body = {};
    ck_assert(format_init(&format, &options, content_type, &error));
    format_body(&format, &(struct sending){"msg_1", reports, 61000}, &body);
    format_free(&format);
    json_decref(reports);
    return buffer_text(&body);
}

static json_t *json_body_of(enum webhook_format format, json_t *reports)
{
    char *text = body_of((struct webhook_options){.format = format, .routing_key = "key"}, "", reports);
    json_t *body = json_loads(text, 0, nullptr);
    ck_assert_ptr_nonnull(body);
    free(text);
    return body;
}

static const struct {
    const char *content_type, *body;
} filled[] = {
    {"application/json", "{<a \\\"b\\\"&\\n\xc3\xa9\xef\xbf\xbd}|node.down|msg_1|"},
    {"application/x-www-form-urlencoded", "{%3Ca%20%22b%22%26%0A%C3%A9%EF%BF%BD}|node.down|msg_1|"},
    {"text/xml", "{&lt;a &#34;b&#34;&amp; \xc3\xa9\xef\xbf\xbd}|node.down|msg_1|"},
    {"text/plain", "{<a \"b\"& \xc3\xa9\xef\xbf\xbd}|node.down|msg_1|"},
};

START_TEST(a_templates_values_are_escaped_for_its_content_type)
{
    struct webhook_options options = {.format = FORMAT_TEMPLATE, .template = "{{{group}}}|{{ type }}|{{id}}|{{zone}}"};
    char *body = body_of(options, filled[_i].content_type,
                         json_pack("[o]", report_about("<a \"b\"&\n\xc3\xa9\xff", REPORT_FIRING)));
    ck_assert_str_eq(body, filled[_i].body);
    free(body);
}

START_TEST(a_digest_counts_all_and_lists_ten)
{
    json_t *reports = json_array();
    for (int i = 0; i < 500; i++)
        json_array_append_new(reports, report_about("<!channel>", i < 499 ? REPORT_FIRING : REPORT_RESOLVED));
    json_t *body = json_body_of(FORMAT_SLACK, reports);
    const char *text = json_text_at(body, "text");
    ck_assert(slice_starts_with(slice_of(text), "500 updates: 499 node.down, 1 node.up\n"
                                                "Group &lt;!channel&gt;: replica h:1 is down\n"));
    ck_assert_str_eq(strrchr(text, '\n'), "\nand 490 more");
    json_decref(body);
}

START_TEST(a_long_summary_is_cut_between_characters_for_pagerduty)
{
    struct buffer name = {};
    for (int i = 0; i < 1000; i++)
        buffer_add_text(&name, "\xe2\x82\xac");
    json_t *body = json_body_of(FORMAT_PAGERDUTY, json_pack("[o]", report_about(buffer_text(&name), REPORT_FIRING)));
    ck_assert_uint_eq(strlen(json_text_at(json_object_get(body, "payload"), "summary")), 1023);
    json_decref(body);
    buffer_free(&name);
}

START_TEST(an_alerts_end_has_the_labels_of_its_beginning)
{
    json_t *alerts = json_body_of(
        FORMAT_ALERTMANAGER, json_pack("[oo]", report_about("g", REPORT_FIRING), report_about("g", REPORT_RESOLVED)));
    json_t *firing = json_array_get(alerts, 0), *resolved = json_array_get(alerts, 1);
    ck_assert(json_equal(json_object_get(firing, "labels"), json_object_get(resolved, "labels")));
    ck_assert_str_eq(json_text_at(firing, "endsAt"), "1970-01-01T00:01:01.000Z");
    ck_assert_str_eq(json_text_at(resolved, "endsAt"), "1970-01-01T00:00:01.500Z");
    json_decref(alerts);
}

START_TEST(any_bytes_survive_the_journal)
{
    char bytes[256] = {};
    for (int i = 0; i < 255; i++)
        bytes[i] = (char)(i + 1);
    json_t *value = json_from_bytes(bytes);
    char *again = json_to_bytes(value);
    ck_assert_str_eq(again, bytes);
    free(again);
    json_decref(value);
}

static const struct {
    struct webhook_options options;
    const char *complaint;
} refused[] = {
    {{.url = "ftp://host/hidden"}, "the URL must have the form"},
    {{.url = "http://host:99999/hidden"}, "the URL must have the form"},
    {{.url = "http://host/", .secret = "hidden words"}, "must be base64"},
    {{.url = "http://host/", .ca_file = "/nonexistent"}, "cannot read /nonexistent"},
    {{.url = "http://host/", .template = "{{grup}}"}, "{{grup}}"},
};

START_TEST(a_bad_option_is_named_and_no_secret_is)
{
    struct webhook_options options = refused[_i].options;
    options.name = "ops";
    options.place = "s.conf:3";
    struct endpoint endpoint;
    struct error error;
    ck_assert(!endpoint_init(&endpoint, &options, &error));
    ck_assert(slice_starts_with(slice_of(error.message), "s.conf:3: webhook ops: "));
    ck_assert_ptr_nonnull(strstr(error.message, refused[_i].complaint));
    ck_assert_ptr_null(strstr(error.message, "hidden"));
}

void unit_register(TCase *tests)
{
    tcase_add_loop_test(tests, a_templates_values_are_escaped_for_its_content_type, 0, COUNT_OF(filled));
    tcase_add_test(tests, a_digest_counts_all_and_lists_ten);
    tcase_add_test(tests, a_long_summary_is_cut_between_characters_for_pagerduty);
    tcase_add_test(tests, an_alerts_end_has_the_labels_of_its_beginning);
    tcase_add_test(tests, any_bytes_survive_the_journal);
    tcase_add_loop_test(tests, a_bad_option_is_named_and_no_secret_is, 0, COUNT_OF(refused));
}
