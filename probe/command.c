#include "probe/command.h"

#include "base/memory.h"
#include "base/resp_write.h"
#include "election/group.h"

#include <ctype.h>
#include <strings.h>

static const char *name_on(const struct link *link, const char *name)
{
    if (!link->node)
        return name;
    const struct group_settings *settings = &link->node->group->settings;
    for (size_t i = 0; i < settings->rename_count; i++)
        if (strcasecmp(settings->renames[i].from, name) == 0)
            return settings->renames[i].to;
    return name;
}

void command_add(struct buffer *out, const struct link *link, const char *const *words)
{
    size_t count = 1;
    while (words[count])
        count++;
    resp_add_array(out, count);
    resp_add_bulk_text(out, name_on(link, words[0]));
    for (size_t i = 1; i < count; i++)
        resp_add_bulk_text(out, words[i]);
}

bool reply_is_error(const struct resp_value *reply, const char *prefix)
{
    return reply->type == RESP_ERROR && slice_starts_with(reply->text, prefix);
}

static bool is_unknown(const struct resp_value *reply)
{
    return reply_is_error(reply, "ERR unknown command") || reply_is_error(reply, "ERR unknown subcommand") ||
           reply_is_error(reply, "ERR Unknown subcommand");
}

bool reply_forbids(const struct resp_value *reply)
{
    return is_unknown(reply) || reply_is_error(reply, "NOPERM") ||
           reply_is_error(reply, "EXECABORT Transaction discarded because of: NOPERM");
}

bool reply_wants_password(const struct resp_value *reply)
{
    return reply_is_error(reply, "NOAUTH") || reply_is_error(reply, "WRONGPASS") ||
           reply_is_error(reply, "ERR invalid password");
}

bool reply_is_passing(const struct resp_value *reply)
{
    return reply_is_error(reply, "BUSY") || reply_is_error(reply, "LOADING") || reply_is_error(reply, "MASTERDOWN");
}

/* Only words of our own: masking the password would show it wherever the server's sentence happens to hold it. */
static const char *auth_reason(const struct resp_value *reply)
{
    static const char *const known[][2] = {
        {"WRONGPASS", "WRONGPASS the user name or the password is wrong, or the user is disabled"},
        {"ERR invalid password", "WRONGPASS the password is wrong"},
        {"ERR AUTH <password> called without", "ERR a password is configured here, but it has none"},
        {"ERR Client sent AUTH, but no password", "ERR a password is configured here, but it has none"},
        {"ERR wrong number of arguments", "ERR it is older than Redis 6 and takes no user name"},
        {"ERR max number of clients", "ERR max number of clients reached"},
        {"DENIED", "DENIED it is in protected mode"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (reply_is_error(reply, known[i][0]))
            return known[i][1];
    return "ERR its reply is withheld, since it may quote the password";
}

static bool has_renames(const struct link *link)
{
    return link->node && link->node->group->settings.rename_count > 0;
}

struct safe_text reply_reason(const struct link *link, const char *command, const struct resp_value *reply)
{
    struct slice text = reply->text;
    if (reply->type != RESP_ERROR)
        text = slice_of("the reply is of the wrong type");
    else if (is_unknown(reply))
        text = slice_of("ERR unknown command: it is renamed or disabled there, or the server is too old");
    else if (strcmp(command, "AUTH") == 0)
        text = slice_of(auth_reason(reply));
    struct safe_text reason = {};
    /* Servers before 7.0 name a command by its new name, in quotes. */
    bool stop_at_quote = has_renames(link);
    for (size_t i = 0; i < text.length && i + 1 < sizeof reason.text; i++) {
        if (stop_at_quote && (text.data[i] == '\'' || text.data[i] == '`') && i > 0 && text.data[i - 1] == ' ')
            break;
        reason.text[i] = isprint((unsigned char)text.data[i]) ? text.data[i] : '?';
    }
    return reason;
}
