/* The command line. The connection flags are redis-cli's. */
#include "sentinel/ctl/ctl.h"

#include <ctype.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    MAX_INPUT_BYTES = 64 << 10,
    COMMAND_FLAG = 1 << 16, /* in an option's value, together with its enum flag */
};

enum long_option {
    USER = 256,
    ASKPASS,
    TLS,
    SNI,
    CACERT,
    CACERTDIR,
    INSECURE,
    CERT,
    KEY,
    CIPHERS,
    CIPHERSUITES,
    NO_AUTH_WARNING,
    JSON,
    ONLY,
    HELP,
    VERSION,
};

static const struct option long_options[] = {
    {"user", required_argument, nullptr, USER},
    {"pass", required_argument, nullptr, 'a'},
    {"askpass", no_argument, nullptr, ASKPASS},
    {"tls", no_argument, nullptr, TLS},
    {"sni", required_argument, nullptr, SNI},
    {"cacert", required_argument, nullptr, CACERT},
    {"cacertdir", required_argument, nullptr, CACERTDIR},
    {"insecure", no_argument, nullptr, INSECURE},
    {"cert", required_argument, nullptr, CERT},
    {"key", required_argument, nullptr, KEY},
    {"tls-ciphers", required_argument, nullptr, CIPHERS},
    {"tls-ciphersuites", required_argument, nullptr, CIPHERSUITES},
    {"no-auth-warning", no_argument, nullptr, NO_AUTH_WARNING},
    {"json", no_argument, nullptr, JSON},
    {"yes", no_argument, nullptr, 'y'},
    {"only", no_argument, nullptr, ONLY},
    {"help", no_argument, nullptr, HELP},
    {"version", no_argument, nullptr, VERSION},
    {"to", required_argument, nullptr, COMMAND_FLAG | FLAG_TO},
    {"from", required_argument, nullptr, COMMAND_FLAG | FLAG_FROM},
    {"all", no_argument, nullptr, COMMAND_FLAG | FLAG_ALL},
    {"dry-run", no_argument, nullptr, COMMAND_FLAG | FLAG_DRY_RUN},
    {"force", no_argument, nullptr, COMMAND_FLAG | FLAG_FORCE},
    {"for", required_argument, nullptr, COMMAND_FLAG | FLAG_FOR},
    {"quorum", required_argument, nullptr, COMMAND_FLAG | FLAG_QUORUM},
    {"member", required_argument, nullptr, COMMAND_FLAG | FLAG_MEMBER},
    {"limit", required_argument, nullptr, COMMAND_FLAG | FLAG_LIMIT},
    {"output", required_argument, nullptr, COMMAND_FLAG | FLAG_OUTPUT},
    {"stdin", no_argument, nullptr, COMMAND_FLAG | FLAG_STDIN},
    {},
};

struct options options = {.address = {"127.0.0.1", 26379}, .timeout_ms = 3000, .limit = 10};

const char *flag_name(unsigned flags)
{
    const struct option *option = long_options;
    while (option->name && !(option->val & COMMAND_FLAG && (unsigned)option->val & flags))
        option++;
    return option->name;
}

static char *own(struct slice text)
{
    return (char *)json_string_value(keep(json_stringn_nocheck(text.data, text.length)));
}

/* The port may be left out, and is then empty. */
static bool split_address(struct slice text, struct slice *host, struct slice *port)
{
    bool bracketed = slice_starts_with(text, "[");
    *port = slice_after(text, bracketed);
    *host = slice_cut(port, bracketed ? ']' : ':');
    return !bracketed || slice_cut(port, ':').length == 0;
}

bool parse_address(const char *text, struct address *address)
{
    struct slice host, port;
    return split_address(slice_of(text), &host, &port) && address_parse(address, host, port);
}

static char *decode_percents(struct slice text)
{
    char *decoded = own(text), *out = decoded;
    for (const char *at = decoded; *at; at++) {
        bool escape = at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        *out++ = escape ? (char)strtol((char[]){at[1], at[2], '\0'}, nullptr, 16) : *at;
        at += escape ? 2 : 0;
    }
    *out = '\0';
    return decoded;
}

/* The error never quotes it, since it may hold a password. */
static void read_uri(const char *uri)
{
    struct slice rest = slice_of(uri), scheme = slice_cut(&rest, ':'), host, port;
    bool tls = slice_equals_nocase(scheme, "rediss") || slice_equals_nocase(scheme, "valkeys");
    bool valid = (tls || slice_equals_nocase(scheme, "redis") || slice_equals_nocase(scheme, "valkey")) &&
                 slice_starts_with(rest, "//");
    rest = slice_after(rest, valid ? 2 : 0);
    const char *at = strrchr(rest.data, '@');
    if (at) {
        struct slice login = {rest.data, (size_t)(at - rest.data)};
        if (memchr(login.data, ':', login.length))
            options.user = decode_percents(slice_cut(&login, ':'));
        options.password = decode_percents(login);
        rest = slice_of(at + 1);
    }
    if (!valid || !split_address(slice_cut(&rest, '/'), &host, &port) ||
        !(port.length ? address_parse(&options.address, host, port)
                      : address_set(&options.address, host, options.address.port)))
        fail(STATUS_USAGE, "-u takes redis://[[user:]password@]host[:port], or rediss:// for TLS");
    options.tls |= tls;
}

static int64_t read_count(const char *flag, const char *text, int64_t most)
{
    int64_t count;
    if (!slice_to_integer(slice_of(text), &count) || count < 1 || count > most)
        fail(STATUS_USAGE, "%s takes a number from 1 to %" PRId64 ", found \"%s\"", flag, most, text);
    return count;
}

/* Such as 90s or 1h30m. 0 if it is not one. */
static int64_t parse_duration(const char *text)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};
    int64_t total_ms = 0;
    while (*text && total_ms < INT64_MAX / 2) {
        struct slice digits = {text, strspn(text, "0123456789")};
        struct slice unit = {text + digits.length, strcspn(text + digits.length, "0123456789")};
        size_t i = 0;
        while (i < COUNT_OF(units) && !slice_equals_nocase(unit, units[i].name))
            i++;
        int64_t count;
        if (i == COUNT_OF(units) || !slice_to_integer(digits, &count) || count > UINT32_MAX)
            return 0;
        total_ms += count * units[i].ms;
        text = unit.data + unit.length;
    }
    return total_ms;
}

static void read_hold(const char *value)
{
    options.hold_ms = parse_duration(value);
    if (!options.hold_ms)
        fail(STATUS_USAGE, "--for takes a duration such as 90s, 10m or 1h30m, found \"%s\"", value);
}

static void read_member(const char *value)
{
    if (options.member_count == MAX_NAMED_MEMBERS || !parse_address(value, &options.members[options.member_count]))
        fail(STATUS_USAGE, "--member takes host:port, up to %d times, found \"%s\"", MAX_NAMED_MEMBERS, value);
    options.member_count++;
}

static void read_command_flag(unsigned flag, const char *value)
{
    options.flags |= flag;
    if (!value)
        return;
    if (!value[0])
        fail(STATUS_USAGE, "--%s needs a value", flag_name(flag));
    if (flag == FLAG_TO)
        options.to = value;
    else if (flag == FLAG_FROM)
        options.from = value;
    else if (flag == FLAG_OUTPUT)
        options.output = value;
    else if (flag == FLAG_QUORUM)
        options.quorum = read_count("--quorum", value, INT32_MAX);
    else if (flag == FLAG_LIMIT)
        options.limit = read_count("--limit", value, 100000);
    else if (flag == FLAG_FOR)
        read_hold(value);
    else if (flag == FLAG_MEMBER)
        read_member(value);
}

static void read_timeout(const char *text)
{
    char *end;
    double seconds = strtod(text, &end);
    if (*end || end == text || !(seconds >= 0 && seconds <= 86400))
        fail(STATUS_USAGE, "-t takes a number of seconds, found \"%s\"", text);
    options.timeout_ms = seconds == 0 ? 86400000 : seconds < 0.001 ? 1 : (int64_t)(seconds * 1000);
}

static void read_tls_option(int option, char *value)
{
    struct tls_options *certificates = &options.certificates;
    char **texts[] = {[CACERT - TLS] = &certificates->ca_cert_file, [CACERTDIR - TLS] = &certificates->ca_cert_dir,
                      [CERT - TLS] = &certificates->cert_file,      [KEY - TLS] = &certificates->key_file,
                      [CIPHERS - TLS] = &certificates->ciphers,     [CIPHERSUITES - TLS] = &certificates->ciphersuites};
    options.tls = true;
    options.insecure |= option == INSECURE;
    if (option == SNI)
        options.server_name = value;
    else if (texts[option - TLS])
        *texts[option - TLS] = value;
}

static void read_option(int option, char *value)
{
    switch (option) {
    case 'h':
        if (!address_set(&options.address, slice_of(value), options.address.port))
            fail(STATUS_USAGE, "-h takes a host name or an address, found \"%s\". The port goes after -p", value);
        break;
    case 'p':
        options.address.port = (uint16_t)read_count("-p", value, UINT16_MAX);
        break;
    case 's':
        options.socket = value;
        break;
    case 'a':
        options.password = own(slice_of(value));
        memset(value, '*', strlen(value)); /* for ps */
        break;
    case 'u':
        read_uri(value);
        memset(value, '*', strlen(value));
        break;
    case 't':
        read_timeout(value);
        break;
    case 'x':
        read_command_flag(FLAG_STDIN, nullptr);
        break;
    case 'o':
        read_command_flag(FLAG_OUTPUT, value);
        break;
    case USER:
        options.user = value;
        break;
    case ASKPASS:
        options.password = getpass("Password: ");
        break;
    case VERSION:
        puts("picketctl " PICKET_VERSION);
        exit(STATUS_OK);
    default:
        options.json |= option == JSON;
        options.yes |= option == 'y';
        options.only |= option == ONLY;
        options.help |= option == HELP;
        if (option >= TLS && option <= CIPHERSUITES)
            read_tls_option(option, value);
        else if (option & COMMAND_FLAG)
            read_command_flag((unsigned)option & ~(unsigned)COMMAND_FLAG, value);
    }
}

/* As an editor saves it: a byte-order mark and the line's end are no part of the value. */
static const char *read_input(void)
{
    static char bytes[MAX_INPUT_BYTES + 1];
    struct slice text = {bytes, fread(bytes, 1, sizeof bytes, stdin)};
    if (text.length > MAX_INPUT_BYTES || memchr(bytes, '\0', text.length))
        fail(STATUS_USAGE, "-x takes text of at most %d bytes on standard input", MAX_INPUT_BYTES);
    text = slice_after(text, slice_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
    while (text.length > 0 && strchr("\r\n", text.data[text.length - 1]))
        text.length--;
    if (text.length == 0)
        fail(STATUS_USAGE, "-x found nothing on standard input. To clear a setting, give \"\" as its value");
    return own(text);
}

void options_read(int argc, char **argv)
{
    options.password = getenv("REDISCLI_AUTH");
    for (int i = 1; i < argc; i++)
        options.json |= strcmp(argv[i], "--json") == 0; /* so that a mistake before it is told in JSON too */
    options.words = memory_new(((size_t)argc + 2) * sizeof *options.words);
    for (int option; (option = getopt_long(argc, argv, "-:h:p:s:a:u:t:o:xy", long_options, nullptr)) != -1;) {
        const char *word = argv[optind - 1];
        if (option == ':' && optopt == 'h')
            options.help = true;
        else if (option == ':')
            fail(STATUS_USAGE, "%s needs a value", word);
        else if (option == '?' && optopt > 0 && optopt < USER)
            fail(STATUS_USAGE, "unknown option -%c. See picketctl --help", optopt);
        else if (option == '?')
            fail(STATUS_USAGE, "unknown option %.*s. See picketctl --help", (int)strcspn(word, "="), word);
        else if (option == 1)
            options.words[options.word_count++] = optarg;
        else
            read_option(option, optarg);
    }
    while (optind < argc)
        options.words[options.word_count++] = argv[optind++];
    if (options.word_count > 0) {
        options.command = options.words[0];
        memmove(options.words, options.words + 1, options.word_count-- * sizeof *options.words);
    }
    if (options.flags & FLAG_STDIN && !options.help)
        options.words[options.word_count++] = read_input();
}
