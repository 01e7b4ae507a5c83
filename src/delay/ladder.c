#include "delay/ladder.h"

#include "delay/timing.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TOP_LEVEL = LADDER_LEVELS - 1,
    EXIT_LEVEL = -1, /* the exchange below level 0, from which messages leave the ladder */
    TOP_DIGIT = 3,
    PARKED_MAX_BYTES = 1 << 30,
};

struct ladder_checks ladder_checks_of_everything(void)
{
    struct ladder_checks checks;
    for (int level = 0; level < LADDER_LEVELS; level++)
        checks.done[level] = UINT16_MAX;
    return checks;
}

void ladder_checks_add(struct ladder_checks *checks, const struct ladder_checks *more)
{
    for (int level = 0; level < LADDER_LEVELS; level++)
        checks->done[level] |= more->done[level];
}

struct ladder_route ladder_route(int64_t delay_ms)
{
    struct ladder_route route = {0};
    while (delay_ms > 0 && route.digit_count < LADDER_LEVELS) {
        route.digits[route.digit_count++] = (uint8_t)(delay_ms % 10);
        delay_ms /= 10;
    }
    return route;
}

const char *ladder_header(int level)
{
    static const char *const headers[LADDER_LEVELS] = {
        "delay-0", "delay-1", "delay-2", "delay-3", "delay-4",  "delay-5",
        "delay-6", "delay-7", "delay-8", "delay-9", "delay-10", "delay-11",
    };
    return headers[level];
}

static struct name level_name(const struct destination *destination, int level)
{
    if (level == EXIT_LEVEL)
        return destination_name(destination, ".out");
    return destination_name(destination, ".level-%d", level);
}

static int64_t wait_ms(int level, int digit)
{
    int64_t duration_ms = digit;
    for (int i = 0; i < level; i++)
        duration_ms *= 10;
    return duration_ms;
}

static struct name wait_name(const struct destination *destination, int level, int digit)
{
    return destination_name(destination, ".wait-%" PRId64, wait_ms(level, digit));
}

static int64_t common_divisor(int64_t one, int64_t other)
{
    while (other) {
        int64_t rest = one % other;
        one = other;
        other = rest;
    }
    return one;
}

/* Whether any delay can have this digit at this level. Every delay is a multiple of the resolution,
 * up to the longest delay. */
static bool has_wait_queue(const struct destination *destination, int level, int digit)
{
    /* If the higher digits of a delay are dropped, what is left is a multiple of this step. */
    int64_t step_ms = common_divisor(destination->resolution_ms, wait_ms(level + 1, 1));
    return wait_ms(level, digit) <= destination_longest_delay_ms(destination) &&
           timing_round_up_ms(wait_ms(level, digit), step_ms) < wait_ms(level, digit + 1);
}

int ladder_top_digit(int level)
{
    return level == TOP_LEVEL ? TOP_DIGIT : 9;
}

static bool is_full_size(const struct destination *destination)
{
    return destination->resolution_ms == 1 && has_wait_queue(destination, TOP_LEVEL, TOP_DIGIT);
}

/* Binds for the value as a number and again as text, since some clients can send only text. */
static void bind_by_header(struct declarer declarer, enum declaration_kind kind, const char *name,
                           const char *source, const char *header, int value)
{
    char text[12];
    snprintf(text, sizeof text, "%d", value);
    DECLARE(declarer, .kind = kind, .name = name, .source = source,
            .arguments = {{.name = "x-match", .text = "all"}, {.name = header, .number = value}});
    DECLARE(declarer, .kind = kind, .name = name, .source = source,
            .arguments = {{.name = "x-match", .text = "all"}, {.name = header, .text = text}});
}

static void declare_destination(const struct destination *destination, struct declarer declarer)
{
    struct name parked = destination_name(destination, ".parked");
    struct argument parking = {0};
    if (destination->park)
        parking = (struct argument){.name = "alternate-exchange", .text = parked.text};
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .mode = DECLARE_IF_MISSING,
            .name = destination->exchange, .type = destination->type, .arguments = {parking});
}

/* A wait queue holds on to a message that has nowhere to go, and a few dozen of those block the
 * queue for everyone. So unless such messages are parked, a discard queue takes a copy of every
 * message, which gives each one somewhere to go. */
static bool needs_discard(const struct destination *destination, bool differs)
{
    return !destination->park || differs;
}

static void bind_exit(const struct destination *destination, bool differs, struct declarer declarer)
{
    struct name exit = level_name(destination, EXIT_LEVEL);
    struct name discard = destination_name(destination, ".discard");
    if (needs_discard(destination, differs))
        DECLARE(declarer, .kind = BIND_QUEUE, .name = discard.text, .source = exit.text);
    DECLARE(declarer, .kind = BIND_EXCHANGE, .name = destination->exchange, .source = exit.text);
}

/* The first release of tarry discarded through the drain queue. That has a length of 0, so it
 * refuses every message under a policy of reject-publish. Agents of that release check that the
 * queue exists, so it is still declared, but no longer bound. */
static void retire_drain(const struct destination *destination, struct declarer declarer)
{
    struct name exit = level_name(destination, EXIT_LEVEL);
    struct ladder_queue drain = ladder_drain_queue(destination);
    if (drain.is_used)
        DECLARE(declarer, .kind = DECLARE_QUEUE, .name = drain.name.text,
                .arguments = {{.name = "x-queue-type", .text = "quorum"},
                              {.name = "x-max-length", .number = 0}});
    DECLARE(declarer, .kind = UNBIND_QUEUE, .name = drain.name.text, .source = exit.text);
}

static void declare_bottom(const struct destination *destination, bool differs,
                           struct declarer declarer)
{
    struct name parked = destination_name(destination, ".parked");
    if (destination->park) {
        DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = parked.text, .type = EXCHANGE_FANOUT);
        DECLARE(declarer, .kind = DECLARE_QUEUE, .name = parked.text,
                .arguments = {{.name = "x-queue-type", .text = "quorum"},
                              {.name = "x-max-length-bytes", .number = PARKED_MAX_BYTES},
                              {.name = "x-overflow", .text = "drop-head"},
                              {.name = "x-delivery-limit", .number = INT32_MAX}});
        DECLARE(declarer, .kind = BIND_QUEUE, .name = parked.text, .source = parked.text);
    }
    declare_destination(destination, declarer);

    struct name exit = level_name(destination, EXIT_LEVEL);
    struct name discard = destination_name(destination, ".discard");
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = exit.text, .type = EXCHANGE_FANOUT);
    /* It is replicated, to outlive a node. It is never full, so no overflow policy affects it. */
    if (needs_discard(destination, differs))
        DECLARE(declarer, .kind = DECLARE_QUEUE, .name = discard.text,
                .arguments = {{.name = "x-queue-type", .text = "quorum"},
                              {.name = "x-message-ttl", .number = 0}});
    bind_exit(destination, differs, declarer);
    retire_drain(destination, declarer);
}

static void declare_wait_queue(const struct destination *destination, int level, int digit,
                               struct declarer declarer)
{
    struct name queue = wait_name(destination, level, digit);
    struct name below = level_name(destination, level - 1);
    DECLARE(declarer, .kind = DECLARE_QUEUE, .name = queue.text,
            .arguments = {{.name = "x-queue-type", .text = "quorum"},
                          {.name = "x-message-ttl", .number = wait_ms(level, digit)},
                          {.name = "x-dead-letter-exchange", .text = below.text},
                          {.name = "x-dead-letter-strategy", .text = "at-least-once"},
                          {.name = "x-overflow", .text = "reject-publish"}});
}

static void declare_level(const struct destination *destination, int level,
                          struct declarer declarer)
{
    struct name exchange = level_name(destination, level);
    struct name below = level_name(destination, level - 1);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = exchange.text, .type = EXCHANGE_HEADERS,
            .arguments = {{.name = "alternate-exchange", .text = below.text}});
    for (int digit = 1; digit <= ladder_top_digit(level); digit++) {
        if (!has_wait_queue(destination, level, digit))
            continue;
        struct name queue = wait_name(destination, level, digit);
        declare_wait_queue(destination, level, digit, declarer);
        bind_by_header(declarer, BIND_QUEUE, queue.text, exchange.text, ladder_header(level),
                       digit);
    }
}

static void declare_entry(const struct destination *destination, struct declarer declarer)
{
    struct name top = level_name(destination, TOP_LEVEL);
    struct name entry = destination_name(destination, ".in");
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = entry.text, .type = EXCHANGE_TOPIC);
    DECLARE(declarer, .kind = BIND_EXCHANGE, .name = top.text, .source = entry.text, .key = "#");
}

void ladder_declare(const struct destination *destination, bool differs, struct declarer declarer)
{
    declare_bottom(destination, differs, declarer);
    for (int level = 0; level < LADDER_LEVELS; level++)
        declare_level(destination, level, declarer);

    struct name top = level_name(destination, TOP_LEVEL);
    for (int digit_count = 0; digit_count <= TOP_LEVEL; digit_count++) {
        struct name first = level_name(destination, digit_count - 1);
        bind_by_header(declarer, BIND_EXCHANGE, first.text, top.text, "delay-digits", digit_count);
    }
    declare_entry(destination, declarer);
}

void ladder_declare_parked_copies(const struct destination *destination, struct declarer declarer)
{
    struct name copies = destination_name(destination, PARKED_COPIES_SUFFIX);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .name = copies.text, .type = EXCHANGE_FANOUT);
    DECLARE(declarer, .kind = BIND_EXCHANGE, .name = copies.text,
            .source = destination_name(destination, ".parked").text);
}

static void check(struct declarer declarer, enum declaration_kind kind, struct name name,
                  enum check_scope scope)
{
    DECLARE(declarer, .kind = kind, .mode = DECLARE_CHECK, .name = name.text, .scope = scope);
}

static void check_fixed_parts(const struct destination *destination, struct declarer declarer)
{
    struct name parked = destination_name(destination, ".parked");
    check(declarer, DECLARE_EXCHANGE, destination_name(destination, ".in"), CHECK_OWN);
    check(declarer, DECLARE_EXCHANGE, level_name(destination, TOP_LEVEL), CHECK_EVERYTHING);
    check(declarer, DECLARE_EXCHANGE, level_name(destination, EXIT_LEVEL), CHECK_EVERYTHING);
    if (destination->park) {
        check(declarer, DECLARE_EXCHANGE, parked, CHECK_EVERYTHING);
        check(declarer, DECLARE_QUEUE, parked, CHECK_EVERYTHING);
    }
}

void ladder_check_ends(const struct destination *destination, struct declarer declarer)
{
    check_fixed_parts(destination, declarer);
    DECLARE(declarer, .kind = DECLARE_EXCHANGE, .mode = DECLARE_CHECK,
            .name = destination->exchange);

    /* Learn now whether the login may check wait queues. A refusal later would close the channel,
     * and leave the messages that were just published unconfirmed. */
    struct ladder_route shortest = ladder_route(destination->resolution_ms);
    int level = shortest.digit_count - 1;
    struct name queue = wait_name(destination, level, shortest.digits[level]);
    DECLARE(declarer, .kind = DECLARE_QUEUE, .mode = DECLARE_TRY_CHECK, .name = queue.text,
            .scope = CHECK_WAIT_QUEUES);
}

void ladder_rebind_ends(const struct destination *destination, bool differs,
                        struct declarer declarer)
{
    check_fixed_parts(destination, declarer);
    /* Someone may have recreated the destination. Declaring it shows whether it still parks. */
    if (!needs_discard(destination, differs))
        declare_destination(destination, declarer);
    bind_exit(destination, differs, declarer);
}

void ladder_survey(const struct destination *destination, bool differs, struct declarer declarer)
{
    check_fixed_parts(destination, declarer);
    declare_bottom(destination, differs, declarer);
    ladder_check_queues(destination, declarer);
    /* Whoever declared the ladder may have been cut off between the entry and its binding. */
    declare_entry(destination, declarer);
}

void ladder_check_route(const struct destination *destination, const struct ladder_route *route,
                        const struct ladder_checks *matched, struct ladder_checks *checks,
                        struct declarer declarer)
{
    for (int level = 0; level < route->digit_count; level++) {
        int digit = route->digits[level];
        const unsigned exchange_bit = 1U;
        const unsigned queue_bit = 1U << digit;
        uint16_t *done = &checks->done[level];
        if (!(*done & exchange_bit))
            check(declarer, DECLARE_EXCHANGE, level_name(destination, level), CHECK_EVERYTHING);
        if (digit && !(*done & queue_bit)) {
            struct name queue = wait_name(destination, level, digit);
            /* A binding fails too if its queue is missing. */
            if (matched)
                DECLARE(declarer, .kind = BIND_QUEUE, .name = queue.text,
                        .source = level_name(destination, level).text,
                        .arguments = {{.name = "x-match", .text = "all"},
                                      {.name = ladder_header(level), .number = digit}});
            else
                check(declarer, DECLARE_QUEUE, queue, CHECK_WAIT_QUEUES);
            if (matched && !(matched->done[level] & queue_bit))
                declare_wait_queue(destination, level, digit, declarer);
        }
        *done |= (uint16_t)(exchange_bit | queue_bit);
    }
}

void ladder_check_queues(const struct destination *destination, struct declarer declarer)
{
    for (int level = 0; level < LADDER_LEVELS; level++) {
        check(declarer, DECLARE_EXCHANGE, level_name(destination, level), CHECK_EVERYTHING);
        for (int digit = 1; digit <= ladder_top_digit(level); digit++)
            if (has_wait_queue(destination, level, digit))
                check(declarer, DECLARE_QUEUE, wait_name(destination, level, digit),
                      CHECK_WAIT_QUEUES);
    }
}

struct ladder_queue ladder_wait_queue(const struct destination *destination, int level, int digit)
{
    return (struct ladder_queue){.name = wait_name(destination, level, digit),
                                 .is_used = has_wait_queue(destination, level, digit)};
}

struct ladder_queue ladder_drain_queue(const struct destination *destination)
{
    return (struct ladder_queue){.name = destination_name(destination, ".drain"),
                                 .is_used = is_full_size(destination)};
}
