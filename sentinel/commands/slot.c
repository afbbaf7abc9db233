#include "sentinel/commands/slot.h"

#include "base/memory.h"
#include "conf/store.h"
#include "sentinel/commands/client.h"

#include <assert.h>
#include <stdlib.h>
#include <utlist.h>

struct slot *slot_open(struct client *client, bool muted)
{
    struct server *server = client->server;
    struct slot *slot = memory_new(sizeof *slot);
    slot->id = ++server->last_slot_id;
    slot->client = client;
    slot->muted = muted;
    if (client->slots)
        client->held_bytes += client->slots->prev->behind.length;
    DL_APPEND(client->slots, slot);
    client->slot_count++;
    HASH_ADD(hh, server->slots, id, sizeof slot->id, slot);
    return slot;
}

struct slot *slot_find(struct server *server, uint64_t id)
{
    struct slot *slot;
    HASH_FIND(hh, server->slots, &id, sizeof id, slot);
    return slot;
}

static void free_first(struct client *client)
{
    struct server *server = client->server;
    struct slot *slot = client->slots;
    assert(server->slots && (slot->next || slot->prev == slot));
    DL_DELETE(client->slots, slot);
    HASH_DEL(server->slots, slot);
    if (slot->awaits_store)
        store_cancel(server->parts.store, slot);
    if (slot->next)
        client->held_bytes -= slot->behind.length;
    client->slot_count--;
    buffer_free(&slot->reply);
    buffer_free(&slot->behind);
    free(slot);
}

void slot_finish(struct slot *slot)
{
    struct client *client = slot->client;
    slot->ready = true;
    if (slice_starts_with(buffer_slice(&slot->reply), "-"))
        client->server->stats.errors++;
    if (!client->connection)
        return;
    while (client->slots && client->slots->ready) {
        const struct slot *first = client->slots;
        struct buffer *out = connection_output(client->connection);
        if (!first->muted)
            buffer_add_slice(out, buffer_slice(&first->reply));
        buffer_add_slice(out, buffer_slice(&first->behind));
        free_first(client);
    }
    client_output_eased(client);
}

void slots_free(struct client *client)
{
    while (client->slots)
        free_first(client);
}
