#include "delay/topology.h"

#include "delay/ladder.h"
#include "delay/queues.h"
#include <stdio.h>

static void walk_watcher(const struct topology *topology, struct declarer declarer)
{
    DECLARE(declarer, .kind = DECLARE_QUEUE, .mode = DECLARE_EXCLUSIVE, .name = topology->queue,
            .arguments = {{.name = "x-queue-type", .text = "classic"}});
    if (destination_parks(topology->destination)) {
        /* Bound to the destination, it would count as a consumer, and parking would stop. */
        struct name exit = destination_name(topology->destination, ".out");
        DECLARE(declarer, .kind = BIND_QUEUE, .name = topology->queue, .source = exit.text);
    }
}

/* An exchange routes either by key or by header, so this takes one more. It is not named like the
 * queue, because the permission to read that would then let a device bind to it. */
static void walk_cancel_filter(const struct topology *topology, struct declarer declarer)
{
    struct name filter;
    snprintf(filter.text, sizeof filter.text, "%s" CANCEL_FILTER_SUFFIX, topology->queue);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = filter.text, .type = EXCHANGE_HEADERS);
    DECLARE(declarer, .kind = BIND_QUEUE, .name = topology->queue, .source = filter.text,
            .arguments = {{.name = "tarry-cancel", .is_void = true}});
    for (char *const *key = topology->keys; *key; key++)
        DECLARE(declarer, .kind = BIND_EXCHANGE, .name = filter.text,
                .source = topology->destination->exchange, .key = *key);
}

static void walk_consumer(const struct topology *topology, enum thoroughness thoroughness,
                          struct declarer declarer)
{
    if (topology->temporary) {
        walk_watcher(topology, declarer);
        if (destination_parks(topology->destination))
            return;
    } else {
        bool is_made = thoroughness == TOPOLOGY_DECLARE || thoroughness == TOPOLOGY_SURVEY;
        /* RabbitMQ 4 would drop a command after 20 deliveries, which a bad link can use up. */
        DECLARE(declarer, .kind = DECLARE_QUEUE,
                .mode = is_made ? DECLARE_IF_MISSING : DECLARE_CHECK, .name = topology->queue,
                .scope = CHECK_OWN,
                .arguments = {{.name = "x-queue-type", .text = "quorum"},
                              {.name = "x-delivery-limit", .number = INT32_MAX}});
        if (thoroughness == TOPOLOGY_CHECK)
            return;
    }
    if (TARRY_WITH_CANCEL_QUEUE && topology->is_for_cancels) {
        walk_cancel_filter(topology, declarer);
        return;
    }
    for (char *const *key = topology->keys; *key; key++)
        DECLARE(declarer, .kind = BIND_QUEUE, .name = topology->queue,
                .source = topology->destination->exchange, .key = *key);
}

static void walk_plugin(const struct destination *destination, enum thoroughness thoroughness,
                        struct declarer declarer)
{
    /* An exchange that exists must match, since one of another type would delay nothing. */
    DECLARE(declarer, .kind = DECLARE_EXCHANGE,
            .mode = thoroughness == TOPOLOGY_CHECK ? DECLARE_CHECK : DECLARE_EXACTLY,
            .name = destination->exchange, .type = EXCHANGE_DELAYED, .scope = CHECK_OWN,
            .arguments = {
                {.name = "x-delayed-type", .text = destination_type_name(destination->type)}});
}

static void walk_ladder(const struct topology *topology, enum thoroughness thoroughness,
                        struct declarer declarer)
{
    if (thoroughness == TOPOLOGY_DECLARE) {
        ladder_declare(topology->destination, topology->differs, declarer);
        return;
    }
    if (thoroughness == TOPOLOGY_SURVEY) {
        ladder_survey(topology->destination, topology->differs, declarer);
        return;
    }
    /* A consumer with a queue of its own does not use the ladder, so it checks none of it. */
    if (topology->queue && !topology->temporary)
        return;
    if (thoroughness == TOPOLOGY_REBIND)
        ladder_rebind_ends(topology->destination, topology->differs, declarer);
    else
        ladder_check_ends(topology->destination, declarer);
}

static void walk_scheme(const struct topology *topology, enum thoroughness thoroughness,
                        struct declarer declarer)
{
    switch (destination_scheme(topology->destination)) {
    case SCHEME_LADDER:
        walk_ladder(topology, thoroughness, declarer);
        break;
    case SCHEME_QUEUES:
        queues_declare_exchanges(topology->destination, declarer);
        break;
    case SCHEME_PLUGIN:
        walk_plugin(topology->destination, thoroughness, declarer);
        break;
    }
}

void topology_walk(const struct topology *topology, enum thoroughness thoroughness,
                   struct declarer declarer)
{
    if (!topology->is_queue_alone)
        walk_scheme(topology, thoroughness, declarer);
    if (topology->queue)
        walk_consumer(topology, thoroughness, declarer);
}

/* The words of a topic. An empty topic has none, and "a." has two. */
struct words {
    struct span rest;
    bool more;
};

static struct words words_of(struct span topic)
{
    return (struct words){.rest = topic, .more = topic.size > 0};
}

static struct span next_word(struct words *words)
{
    size_t size = words->rest.size;
    struct span word = span_cut(&words->rest, '.');
    words->more = word.size < size;
    return word;
}

static bool matches_topic(struct span binding, struct span key)
{
    struct words pattern = words_of(binding);
    struct words topic = words_of(key);
    /* Where to go on from if the last # has to take one more word. */
    struct words pattern_retry = {0};
    struct words topic_retry = {0};
    while (pattern.more || topic.more) {
        if (pattern.more) {
            struct span wanted = next_word(&pattern);
            if (span_is(wanted, "#")) {
                pattern_retry = pattern;
                topic_retry = topic;
                continue;
            }
            if (topic.more) {
                struct span word = next_word(&topic);
                if (span_equals(wanted, word) || span_is(wanted, "*"))
                    continue;
            }
        }
        if (!topic_retry.more)
            return false;
        next_word(&topic_retry);
        pattern = pattern_retry;
        topic = topic_retry;
    }
    return true;
}

bool topology_takes_key(const struct topology *topology, struct span key)
{
    enum exchange_type type = topology->destination->type;
    for (char *const *binding = topology->keys; *binding; binding++)
        if (type == EXCHANGE_FANOUT || span_is(key, *binding) ||
            (type == EXCHANGE_TOPIC && matches_topic(span_of(*binding), key)))
            return true;
    return false;
}
