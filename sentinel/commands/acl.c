#include "sentinel/commands/acl.h"

#include "base/glob.h"
#include "base/memory.h"
#include "base/words.h"

#include <ctype.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <utlist.h>

static const char syntax_error[] = "Syntax error";
static const char unknown_name[] = "Unknown command or category name in ACL";

static size_t texts_find(const struct texts *texts, struct slice text)
{
    size_t i = 0;
    while (i < texts->count && !slice_equals(text, texts->items[i]))
        i++;
    return i;
}

static void texts_add(struct texts *texts, struct slice text)
{
    if (texts_find(texts, text) < texts->count)
        return;
    texts->items = memory_resize(texts->items, texts->count + 1, sizeof *texts->items);
    texts->items[texts->count++] = memory_format("%.*s", (int)text.length, text.data);
}

static void texts_remove(struct texts *texts, size_t index)
{
    free(texts->items[index]);
    texts->count--;
    memmove(texts->items + index, texts->items + index + 1, (texts->count - index) * sizeof *texts->items);
}

static void texts_clear(struct texts *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        free(texts->items[i]);
    free(texts->items);
    *texts = (struct texts){};
}

static struct texts texts_copy(const struct texts *texts)
{
    struct texts copy = {};
    for (size_t i = 0; i < texts->count; i++)
        texts_add(&copy, slice_of(texts->items[i]));
    return copy;
}

static bool has_blank_or_zero(struct slice text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] == '\0' || isspace((unsigned char)text.data[i]))
            return true;
    return false;
}

static void drop_selectors(struct user *user, size_t keep)
{
    while (user->selector_count > keep) {
        struct selector *selector = &user->selectors[--user->selector_count];
        texts_clear(&selector->rules);
        texts_clear(&selector->keys);
        texts_clear(&selector->channels);
    }
}

static struct selector *add_selector(const struct acl *acl, struct user *user)
{
    user->selectors = memory_resize(user->selectors, user->selector_count + 1, sizeof *user->selectors);
    user->selectors[user->selector_count] = (struct selector){.all_channels = acl->all_channels_by_default};
    return &user->selectors[user->selector_count++];
}

/* Everything but its name and its place in the list. */
static void clear_rights(struct user *user)
{
    drop_selectors(user, 0);
    free(user->selectors);
    texts_clear(&user->hashes);
    *user = (struct user){.name = user->name, .next = user->next};
}

static void copy_rights(const struct acl *acl, struct user *to, const struct user *from)
{
    to->enabled = from->enabled;
    to->no_password = from->no_password;
    to->hashes = texts_copy(&from->hashes);
    for (size_t i = 0; i < from->selector_count; i++) {
        struct selector *selector = add_selector(acl, to);
        *selector = from->selectors[i];
        selector->rules = texts_copy(&selector->rules);
        selector->keys = texts_copy(&selector->keys);
        selector->channels = texts_copy(&selector->channels);
    }
}

static void hash_password(struct slice password, char hash[PASSWORD_HASH_SIZE])
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)password.data, password.length, digest);
    for (size_t i = 0; i < sizeof digest; i++)
        text_format(hash + 2 * i, 3, "%02x", digest[i]);
}

static const struct command *without_alias(const struct command *command)
{
    return command->flags & ALIAS ? command - 1 : command;
}

static void allow_everything(struct selector *selector, bool allow)
{
    memset(selector->allowed, allow, sizeof selector->allowed);
    selector->from_all = allow;
    texts_clear(&selector->rules);
}

/* A later rule replaces earlier ones on the same command or on its subcommands. */
static void remember_rule(struct selector *selector, struct slice rule)
{
    char *text = memory_format("%.*s", (int)rule.length, rule.data);
    for (char *c = text; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    for (size_t i = selector->rules.count; i-- > 0;) {
        const char *old = selector->rules.items[i];
        if (strncmp(old + 1, text + 1, rule.length - 1) == 0 && (old[rule.length] == '\0' || old[rule.length] == '|'))
            texts_remove(&selector->rules, i);
    }
    texts_add(&selector->rules, slice_of(text));
    free(text);
}

/* "+info|sentinel" allows a command only with that first argument. It lives in the list of rules alone. */
static bool is_first_argument_rule(struct slice name)
{
    const struct command *command = command_named(slice_cut(&name, '|'));
    return command && command_child_count(command) == 0 && name.length > 0 && !memchr(name.data, '|', name.length);
}

static void forget_first_arguments(struct selector *selector, const struct command *command)
{
    if (command_child_count(command) > 0)
        return;
    size_t length = strlen(command->name);
    for (size_t i = selector->rules.count; i-- > 0;) {
        const char *name = selector->rules.items[i] + 1;
        if (strncmp(name, command->name, length) == 0 && name[length] == '|')
            texts_remove(&selector->rules, i);
    }
}

static const char *apply_category_rule(struct selector *selector, struct slice category, bool allow)
{
    if (!command_category_exists(category))
        return unknown_name;
    FOR_EACH_COMMAND (command) {
        if (command_is_in(command, category)) {
            selector->allowed[command - commands] = allow;
            forget_first_arguments(selector, command);
        }
    }
    return nullptr;
}

static const char *apply_command_rule(struct selector *selector, struct slice rule)
{
    bool allow = rule.data[0] == '+';
    struct slice name = slice_after(rule, 1);
    const struct command *command = command_named(name);
    const char *fault = nullptr;
    if (slice_equals_nocase(name, "@all")) {
        allow_everything(selector, allow);
        return nullptr;
    }
    if (slice_starts_with(name, "@"))
        fault = apply_category_rule(selector, slice_after(name, 1), allow);
    else if (command)
        memset(&selector->allowed[without_alias(command) - commands], allow, 1 + command_child_count(command));
    else if (!allow || !is_first_argument_rule(name))
        fault = unknown_name;
    if (!fault)
        remember_rule(selector, rule);
    return fault;
}

static const char *apply_key_rule(struct selector *selector, struct slice rule)
{
    struct slice pattern = rule;
    struct slice access = slice_cut(&pattern, '~');
    if (access.length == rule.length || access.length == 1)
        return syntax_error;
    for (size_t i = 1; i < access.length; i++)
        if (!strchr("RWrw", access.data[i]))
            return syntax_error;
    if (slice_equals(rule, "~*"))
        texts_clear(&selector->keys);
    else if (texts_find(&selector->keys, slice_of("~*")) < selector->keys.count)
        return "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any "
               "effect. Try 'resetkeys' to start with an empty list of patterns";
    texts_add(&selector->keys, rule);
    return nullptr;
}

/* Each apply function returns null, or what is wrong with the rule. */
static const char *apply_selector_rule(struct selector *selector, struct slice rule)
{
    static const char *const synonyms[][2] = {
        {"allkeys", "~*"}, {"allchannels", "&*"}, {"allcommands", "+@all"}, {"nocommands", "-@all"}};
    for (size_t i = 0; i < COUNT_OF(synonyms); i++)
        if (slice_equals_nocase(rule, synonyms[i][0]))
            rule = slice_of(synonyms[i][1]);
    if (rule.length == 0 || has_blank_or_zero(rule))
        return syntax_error;
    if (rule.data[0] == '+' || rule.data[0] == '-')
        return apply_command_rule(selector, rule);
    if (rule.data[0] == '~' || rule.data[0] == '%')
        return apply_key_rule(selector, rule);

    if (slice_equals_nocase(rule, "resetkeys")) {
        texts_clear(&selector->keys);
    } else if (slice_equals(rule, "&*") || slice_equals_nocase(rule, "resetchannels")) {
        texts_clear(&selector->channels);
        selector->all_channels = rule.data[0] == '&';
    } else if (rule.data[0] == '&') {
        if (selector->all_channels)
            return "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have "
                   "any effect. Try 'resetchannels' to start with an empty list of channels";
        texts_add(&selector->channels, slice_after(rule, 1));
    } else if (!slice_equals_nocase(rule, "alldbs") && !slice_equals_nocase(rule, "resetdbs") &&
               !slice_starts_with(rule, "db=")) { /* Valkey's rules on databases, of which there are none here */
        return syntax_error;
    }
    return nullptr;
}

static const char *apply_password_rule(struct user *user, struct slice rule)
{
    char hash[PASSWORD_HASH_SIZE];
    char mark = rule.data[0];
    if (mark == '>' || mark == '<')
        hash_password(slice_after(rule, 1), hash);
    else if (!slice_copy(slice_after(rule, 1), hash, sizeof hash) ||
             strspn(hash, "0123456789abcdef") != sizeof hash - 1)
        return "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters";

    if (mark == '>' || mark == '#') {
        texts_add(&user->hashes, slice_of(hash));
        user->no_password = false;
        return nullptr;
    }
    size_t index = texts_find(&user->hashes, slice_of(hash));
    if (index == user->hashes.count)
        return "The password you are trying to remove from the user does not exist";
    texts_remove(&user->hashes, index);
    return nullptr;
}

static const char *apply_parentheses(const struct acl *acl, struct user *user, struct slice rule)
{
    struct selector *selector = add_selector(acl, user);
    struct slice rest = {rule.data + 1, rule.length - 2};
    const char *fault = nullptr;
    while (!fault && words_skip_blanks(&rest))
        fault = apply_selector_rule(selector, slice_cut(&rest, ' '));
    return fault;
}

static bool is_password_rule(struct slice rule)
{
    return rule.length > 0 && rule.data[0] != '\0' && strchr("><#!", rule.data[0]);
}

static const char *apply_rule(const struct acl *acl, struct user *user, struct slice rule)
{
    if (is_password_rule(rule))
        return apply_password_rule(user, rule);
    if (slice_starts_with(rule, "("))
        return apply_parentheses(acl, user, rule);

    if (slice_equals_nocase(rule, "on") || slice_equals_nocase(rule, "off")) {
        user->enabled = slice_equals_nocase(rule, "on");
    } else if (slice_equals_nocase(rule, "nopass") || slice_equals_nocase(rule, "resetpass")) {
        user->no_password = slice_equals_nocase(rule, "nopass");
        texts_clear(&user->hashes);
    } else if (slice_equals_nocase(rule, "clearselectors")) {
        drop_selectors(user, 1);
    } else if (slice_equals_nocase(rule, "reset")) {
        clear_rights(user);
        add_selector(acl, user);
    } else if (rule.length > 0 && !slice_equals_nocase(rule, "sanitize-payload") &&
               !slice_equals_nocase(rule, "skip-sanitize-payload")) {
        return apply_selector_rule(&user->selectors[0], rule);
    }
    return nullptr;
}

static bool closes_parentheses(struct slice word)
{
    return word.length > 0 && word.data[word.length - 1] == ')';
}

static bool apply_rules(const struct acl *acl, struct user *user, const struct slice *rules, size_t count,
                        struct error *error)
{
    struct buffer joined = {};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct slice first = rules[i];
        joined.length = 0;
        buffer_add_slice(&joined, first);
        bool opens = slice_starts_with(first, "(");
        while (opens && !closes_parentheses(rules[i]) && i + 1 < count) {
            buffer_add_byte(&joined, ' ');
            buffer_add_slice(&joined, rules[++i]);
        }
        if (opens && !closes_parentheses(rules[i])) {
            ok = error_set(error, "Unmatched parenthesis in acl selector starting at '%.*s'.", (int)first.length,
                           first.data);
            break;
        }
        const char *fault = apply_rule(acl, user, buffer_slice(&joined));
        if (fault)
            ok = error_set(error, "Error in ACL SETUSER modifier '%.*s%s': %s",
                           is_password_rule(first) ? 1 : (int)first.length, first.data,
                           is_password_rule(first) ? "..." : "", fault);
    }
    buffer_free(&joined);
    return ok;
}

static bool fits(size_t bytes, struct error *error)
{
    return bytes <= MAX_USER_BYTES || error_set(error, "A user's rules may take at most %d bytes", MAX_USER_BYTES);
}

static bool described_fits(const struct user *user, struct error *error)
{
    struct buffer text = {};
    user_describe(user, &text);
    bool ok = fits(text.length, error);
    buffer_free(&text);
    return ok;
}

static int compare_names(const struct user *a, const struct user *b)
{
    return strcmp(a->name, b->name);
}

static bool may_add_user(const struct acl *acl, struct slice name, struct error *error)
{
    int users = 0;
    for (const struct user *user = acl->users; user; user = user->next)
        users++;
    if (has_blank_or_zero(name))
        return error_set(error, "Usernames can't contain spaces or null characters");
    return users < MAX_USERS || error_set(error, "There may be at most %d users", MAX_USERS);
}

bool acl_set_user(struct acl *acl, struct slice name, const struct slice *rules, size_t count, bool afresh,
                  struct error *error)
{
    size_t bytes = name.length;
    for (size_t i = 0; i < count; i++)
        bytes += rules[i].length + 1;
    struct user *user = acl_find(acl, name);
    if (!fits(bytes, error) || (!user && !may_add_user(acl, name, error)))
        return false;

    struct user draft = {.name = memory_format("%.*s", (int)name.length, name.data)};
    if (user && !afresh)
        copy_rights(acl, &draft, user);
    else
        add_selector(acl, &draft);
    if (!apply_rules(acl, &draft, rules, count, error) || !described_fits(&draft, error)) {
        clear_rights(&draft);
        free(draft.name);
        return false;
    }
    if (user) {
        clear_rights(user);
        free(user->name);
        draft.next = user->next;
        *user = draft;
    } else {
        user = memory_new(sizeof *user);
        *user = draft;
        LL_INSERT_INORDER(acl->users, user, compare_names);
    }
    return true;
}

void acl_init(struct acl *acl, bool all_channels_by_default)
{
    const struct slice rules[] = {slice_of("on"), slice_of("nopass"), slice_of("~*"), slice_of("&*"),
                                  slice_of("+@all")};
    struct error error;
    *acl = (struct acl){.all_channels_by_default = all_channels_by_default};
    acl_set_user(acl, slice_of("default"), rules, COUNT_OF(rules), true, &error);
    acl->default_user = acl->users;
}

static void free_user(struct user *user)
{
    clear_rights(user);
    free(user->name);
    free(user);
}

void acl_delete_user(struct acl *acl, struct user *user)
{
    struct user **link = &acl->users;
    while (*link != user)
        link = &(*link)->next;
    *link = user->next;
    free_user(user);
}

void acl_free(struct acl *acl)
{
    while (acl->users)
        acl_delete_user(acl, acl->users);
}

struct user *acl_find(const struct acl *acl, struct slice name)
{
    struct user *user = acl->users;
    while (user && !slice_equals(name, user->name))
        user = user->next;
    return user;
}

void acl_require_password(struct acl *acl, const char *password)
{
    struct user *user = acl->default_user;
    texts_clear(&user->hashes);
    user->no_password = !password || !*password;
    if (user->no_password)
        return;
    char hash[PASSWORD_HASH_SIZE];
    hash_password(slice_of(password), hash);
    texts_add(&user->hashes, slice_of(hash));
}

struct user *acl_authenticate(const struct acl *acl, struct slice name, struct slice password)
{
    char hash[PASSWORD_HASH_SIZE];
    hash_password(password, hash);
    struct user *user = acl_find(acl, name);
    if (!user || !user->enabled)
        return nullptr;
    bool matches = user->no_password;
    for (size_t i = 0; i < user->hashes.count; i++)
        matches |= CRYPTO_memcmp(hash, user->hashes.items[i], sizeof hash) == 0;
    return matches ? user : nullptr;
}

static bool selector_allows(const struct selector *selector, const struct command *command, const struct slice *words,
                            size_t count)
{
    if (selector->allowed[without_alias(command) - commands])
        return true;
    if (count < 2)
        return false;
    for (size_t i = 0; i < selector->rules.count; i++) {
        struct slice argument = slice_of(selector->rules.items[i]);
        struct slice name = slice_cut(&argument, '|');
        if (argument.length > 0 && command_child_count(command) == 0 &&
            slice_equals(slice_after(name, 1), command->name) && slice_equals_nocase(words[1], argument.data))
            return true;
    }
    return false;
}

/* A pattern must be granted letter for letter: whether one pattern covers another cannot be told in general. */
static bool selector_hears(const struct selector *selector, struct slice channel, bool is_pattern)
{
    for (size_t i = 0; i < selector->channels.count; i++) {
        const char *granted = selector->channels.items[i];
        if (is_pattern ? slice_equals(channel, granted) : glob_matches(slice_of(granted), channel))
            return true;
    }
    return selector->all_channels;
}

static const struct slice *refused_channel(const struct selector *selector, const struct command *command,
                                           const struct slice *words, size_t count)
{
    if (!(command->flags & IN_PUBSUB) || strstr(command->name, "unsubscribe"))
        return nullptr;
    size_t end = strcmp(command->name, "publish") == 0 && count > 2 ? 2 : count;
    for (size_t i = 1; i < end; i++)
        if (!selector_hears(selector, words[i], strcmp(command->name, "psubscribe") == 0))
            return &words[i];
    return nullptr;
}

enum denial user_check(const struct user *user, const struct command *command, const struct slice *words, size_t count,
                       struct slice *channel)
{
    if (command->flags & NO_AUTH)
        return DENIED_NOTHING;
    enum denial denial = DENIED_COMMAND;
    for (size_t i = 0; i < user->selector_count; i++) {
        if (!selector_allows(&user->selectors[i], command, words, count))
            continue;
        const struct slice *refused = refused_channel(&user->selectors[i], command, words, count);
        if (!refused)
            return DENIED_NOTHING;
        denial = DENIED_CHANNEL;
        *channel = *refused;
    }
    return denial;
}

bool user_may_hear(const struct user *user, struct slice channel, bool is_pattern)
{
    for (size_t i = 0; i < user->selector_count; i++)
        if (selector_hears(&user->selectors[i], channel, is_pattern))
            return true;
    return false;
}

static void describe_texts(const struct texts *texts, const char *mark, struct buffer *out)
{
    for (size_t i = 0; i < texts->count; i++)
        buffer_format(out, "%s%s%s", i > 0 ? " " : "", mark, texts->items[i]);
}

void selector_describe_commands(const struct selector *selector, struct buffer *out)
{
    buffer_add_text(out, selector->from_all ? "+@all" : "-@all");
    if (selector->rules.count > 0)
        buffer_add_byte(out, ' ');
    describe_texts(&selector->rules, "", out);
}

void selector_describe_keys(const struct selector *selector, struct buffer *out)
{
    describe_texts(&selector->keys, "", out);
}

void selector_describe_channels(const struct selector *selector, struct buffer *out)
{
    if (selector->all_channels)
        buffer_add_text(out, "&*");
    describe_texts(&selector->channels, "&", out);
}

static void describe_selector(const struct selector *selector, struct buffer *out)
{
    selector_describe_keys(selector, out);
    if (selector->keys.count > 0)
        buffer_add_byte(out, ' ');
    if (!selector->all_channels)
        buffer_add_text(out, selector->channels.count > 0 ? "resetchannels " : "resetchannels");
    selector_describe_channels(selector, out);
    buffer_add_byte(out, ' ');
    selector_describe_commands(selector, out);
}

void user_describe(const struct user *user, struct buffer *out)
{
    buffer_format(out, "user %s %s %s", user->name, user->enabled ? "on" : "off", user->no_password ? "nopass " : "");
    describe_texts(&user->hashes, "#", out);
    if (user->hashes.count > 0)
        buffer_add_byte(out, ' ');
    describe_selector(&user->selectors[0], out);
    for (size_t i = 1; i < user->selector_count; i++) {
        buffer_add_text(out, " (");
        describe_selector(&user->selectors[i], out);
        buffer_add_byte(out, ')');
    }
}
