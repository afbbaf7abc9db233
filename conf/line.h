/* The syntax of sentinel.conf: lines, words and comments, and what each line is about. No I/O. */
#pragma once

#include "base/words.h"
#include "conf/config.h"

enum line_kind {
    LINE_BLANK, /* or only a comment */
    LINE_UNKNOWN,
    LINE_IGNORED,
    LINE_INCLUDE,
    LINE_PROCESS,
    LINE_SENTINEL,
    LINE_WEBHOOK,
    LINE_MYID,
    LINE_CURRENT_EPOCH,
    LINE_MONITOR, /* from here on, a line is about a group */
    LINE_GROUP,
    LINE_CONFIG_EPOCH, /* from here on, it is the group's state */
    LINE_LEADER_EPOCH,
    LINE_KNOWN_REPLICA,
    LINE_KNOWN_SENTINEL,
};

/* All zeros is ready for use, and one line can be used for many. */
struct line {
    enum line_kind kind;
    const struct setting *setting; /* or null */
    const char *usage;             /* of a known directive that is no setting */
    const char *subject;           /* the name of the group or webhook; null if the line has none */
    const struct slice *values;    /* the words after all that, each ending in a zero byte */
    size_t value_count;
    size_t values_needed;
    struct slice comment; /* from its '#', in the text that was parsed; empty if there is none */
    struct words words;
};

/* Fails, naming the encoding where it can, unless this is 8-bit text. Sets the number of the line at fault. */
bool line_check_encoding(struct slice text, size_t *number, struct error *error);

/* Takes one line, without its byte-order mark and its end: LF, CRLF or CR. */
struct slice line_take(struct slice *rest);

/* Fails only for bad quotes or too many words. */
bool line_parse(struct line *line, struct slice text, struct error *error);
void line_free(struct line *line);

bool line_monitors_cluster(const struct line *line);

/* Says what is wrong with a LINE_UNKNOWN, with a suggestion if there is one. Returns false. */
bool line_explain_unknown(const struct line *line, struct error *error);

/* Of a known-replica or known-sentinel line, else 0. Their sum tells whether a list was edited. */
uint32_t line_fingerprint(const struct line *line);

/* False, changing nothing, if this is another line. */
bool line_read_mark(struct slice text, struct file_mark *mark);
void line_add_mark(struct buffer *out, struct file_mark mark);
