/* Carries out the core's effects on links, and turns what nodes and peers send back into inputs. */
#pragma once

#include "election/io.h"
#include "net/network.h"

struct probe;
struct resolver;
struct tls;

struct salvage_limits {
    int64_t file_bytes;    /* of one file; 0 turns salvage off */
    int64_t total_bytes;   /* of all files: the oldest make room */
    int64_t timeout_ms;    /* for one salvage */
    int64_t retention_ms;  /* older files are removed */
    int64_t reserve_bytes; /* of the disk, always left free */
};

constexpr int64_t SALVAGE_RESERVE_BYTES = INT64_C(64) << 20;

/* Borrowed, with all that it points to, for the life of the probe. The owner may change it between calls: each new
 * connection reads it afresh. A node's credentials and renamed commands come from its group's settings. */
struct probe_options {
    const char *id;                /* this supervisor's, for CLIENT SETNAME */
    struct tls *tls;               /* under tls-replication, for nodes and peers alike; else null */
    const char *source_ip;         /* bind-source-addr; may be null */
    const char *peer_user;         /* sentinel-user; may be null */
    const char *peer_pass;         /* sentinel-pass, or else requirepass; may be null */
    const char *salvage_directory; /* made, with mode 0700, when first needed; null turns salvage off */
    struct salvage_limits salvage;

    /* Called from the loop, never from inside a call below. It may call probe_apply for any link, and must carry out
     * the step's effects before it returns, so that no input follows an EFFECT_DISCONNECT or EFFECT_FORGET. */
    void (*deliver)(void *owner, const struct input *input);
    void *owner;
};

struct probe *probe_new(struct network *network, struct resolver *resolver, const struct probe_options *options);

/* Closes every link's connections and frees the transports, without touching the links. Waits for the salvage disk. */
void probe_free(struct probe *probe);

/* Carries out EFFECT_CONNECT to EFFECT_ASK and returns true. Returns false for the effects that are not about a link.
 */
bool probe_apply(struct probe *probe, const struct effect *effect);

/* Commands sent on the link and not yet answered: link-pending-commands. */
int probe_pending_commands(const struct link *link);

/* Appends the node's last INFO reply, for SENTINEL INFO-CACHE. False if there has been none. */
struct buffer;
bool probe_cached_info(const struct link *link, struct buffer *out);

/* Each node takes two descriptors and each peer one. Salvage takes at most this many more. */
enum {
    PROBE_SPARE_DESCRIPTORS = 16
};
