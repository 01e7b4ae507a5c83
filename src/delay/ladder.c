#include "delay/ladder.h"

#include <inttypes.h>
#include <string.h>

enum {
    TOP_LEVEL = LADDER_LEVELS - 1,
    TOP_DIGIT = 3,
    PARKED_MAX_BYTES = 1 << 30,
};

struct ladder_route ladder_route(int64_t delay_ms)
{
    struct ladder_route route = {0};
    for (; delay_ms > 0 && route.digit_count < LADDER_LEVELS; delay_ms /= 10)
        route.digits[route.digit_count++] = (uint8_t)(delay_ms % 10);
    return route;
}

const char *ladder_header(int level)
{
    static const char headers[LADDER_LEVELS][9] = {
        "delay-0", "delay-1", "delay-2", "delay-3", "delay-4",  "delay-5",
        "delay-6", "delay-7", "delay-8", "delay-9", "delay-10", "delay-11",
    };
    return headers[level];
}

/* Below level 0 is the exit. */
static struct name level_name(const struct destination *destination, int level)
{
    return level < 0 ? destination_name(destination, ".out")
                     : destination_name(destination, ".level-%d", level);
}

static int64_t wait_ms(int level, int digit)
{
    int64_t duration_ms = digit;
    while (level--)
        duration_ms *= 10;
    return duration_ms;
}

static struct name wait_name(const struct destination *destination, int level, int digit)
{
    return destination_name(destination, ".wait-%" PRId64, wait_ms(level, digit));
}

/* Twice, since some clients can only send a header as text. */
static void bind_by_header(struct declarer declarer, enum declaration_kind kind, const char *name,
                           const char *source, const char *header, int value)
{
    static const char texts[][3] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"};
    for (int as_text = 0; as_text < 2; as_text++)
        DECLARE(declarer, kind, .name = name, .source = source,
                .arguments = {{"x-match", .text = "all"},
                              {header, as_text ? texts[value] : NULL, value}});
}

static void bind_exit(const struct destination *destination, struct declarer declarer)
{
    struct name exit = level_name(destination, -1);
    DECLARE(declarer, BIND_EXCHANGE, .name = destination->exchange, .source = exit.text);
}

static void declare_bottom(const struct destination *destination, struct declarer declarer)
{
    struct name parked = destination_name(destination, ".parked");
    if (destination->park) {
        DECLARE(declarer, DECLARE_EXCHANGE, .name = parked.text, .type = EXCHANGE_FANOUT);
        DECLARE(declarer, DECLARE_QUEUE, .name = parked.text,
                .arguments = {{"x-queue-type", .text = "quorum"},
                              {"x-max-length-bytes", .number = PARKED_MAX_BYTES},
                              {"x-overflow", .text = "drop-head"},
                              {"x-delivery-limit", .number = INT32_MAX}});
        DECLARE(declarer, BIND_QUEUE, .name = parked.text, .source = parked.text);
    }
    DECLARE(declarer, DECLARE_EXCHANGE, DECLARE_IF_MISSING, destination->exchange,
            (enum exchange_type)destination->type,
            .arguments = {{destination->park ? "alternate-exchange" : NULL, .text = parked.text}});

    /* A wait queue holds on to a message that has nowhere to go, and a few dozen of those block
     * it for everyone. The drain takes them. It is replicated, so that it outlives a node. */
    struct name exit = level_name(destination, -1);
    struct name drain = destination_name(destination, ".drain");
    DECLARE(declarer, DECLARE_EXCHANGE, .name = exit.text, .type = EXCHANGE_FANOUT);
    DECLARE(declarer, DECLARE_QUEUE, .name = drain.text,
            .arguments = {{"x-queue-type", .text = "quorum"}, {"x-max-length", .number = 0}});
    DECLARE(declarer, BIND_QUEUE, .name = drain.text, .source = exit.text);
    bind_exit(destination, declarer);
}

static void declare_level(const struct destination *destination, int level,
                          struct declarer declarer)
{
    struct name exchange = level_name(destination, level);
    struct name below = level_name(destination, level - 1);
    DECLARE(declarer, DECLARE_EXCHANGE, .name = exchange.text, .type = EXCHANGE_HEADERS,
            .arguments = {{"alternate-exchange", .text = below.text}});
    for (int digit = 1; digit <= (level == TOP_LEVEL ? TOP_DIGIT : 9); digit++) {
        struct name queue = wait_name(destination, level, digit);
        DECLARE(declarer, DECLARE_QUEUE, .name = queue.text,
                .arguments = {{"x-queue-type", .text = "quorum"},
                              {"x-message-ttl", .number = wait_ms(level, digit)},
                              {"x-dead-letter-exchange", .text = below.text},
                              {"x-dead-letter-strategy", .text = "at-least-once"},
                              {"x-overflow", .text = "reject-publish"}});
        bind_by_header(declarer, BIND_QUEUE, queue.text, exchange.text, ladder_header(level),
                       digit);
    }
}

void ladder_declare(const struct destination *destination, struct declarer declarer)
{
    declare_bottom(destination, declarer);
    for (int level = 0; level < LADDER_LEVELS; level++)
        declare_level(destination, level, declarer);

    struct name top = level_name(destination, TOP_LEVEL);
    for (int digit_count = 0; digit_count <= TOP_LEVEL; digit_count++) {
        struct name first = level_name(destination, digit_count - 1);
        bind_by_header(declarer, BIND_EXCHANGE, first.text, top.text, "delay-digits", digit_count);
    }
    struct name entry = destination_name(destination, ".in");
    DECLARE(declarer, DECLARE_EXCHANGE, .name = entry.text, .type = EXCHANGE_TOPIC);
    DECLARE(declarer, BIND_EXCHANGE, .name = top.text, .source = entry.text, .key = "#");
}

static void check(struct declarer declarer, enum declaration_kind kind, struct name name)
{
    DECLARE(declarer, kind, DECLARE_CHECK, .name = name.text);
}

void ladder_check_ends(const struct destination *destination, bool rebind, struct declarer declarer)
{
    check(declarer, DECLARE_EXCHANGE, destination_name(destination, ".in"));
    check(declarer, DECLARE_EXCHANGE, level_name(destination, TOP_LEVEL));
    check(declarer, DECLARE_EXCHANGE, level_name(destination, -1));
    check(declarer, DECLARE_QUEUE, destination_name(destination, ".drain"));
    DECLARE(declarer, DECLARE_EXCHANGE, DECLARE_CHECK, .name = destination->exchange);
    if (destination->park) {
        check(declarer, DECLARE_EXCHANGE, destination_name(destination, ".parked"));
        check(declarer, DECLARE_QUEUE, destination_name(destination, ".parked"));
    }
    if (rebind)
        bind_exit(destination, declarer);
}

void ladder_check_route(const struct destination *destination, const struct ladder_route *route,
                        bool rebind, struct ladder_checks *checks, struct declarer declarer)
{
    for (int level = 0; level < route->digit_count; level++) {
        int digit = route->digits[level];
        uint16_t *done = &checks->done[level];
        if (!(*done & 1U))
            check(declarer, DECLARE_EXCHANGE, level_name(destination, level));
        if (digit && !(*done & 1U << digit)) {
            struct name queue = wait_name(destination, level, digit);
            /* A binding fails too if its queue is missing. */
            if (rebind)
                DECLARE(declarer, BIND_QUEUE, .name = queue.text,
                        .source = level_name(destination, level).text,
                        .arguments = {{"x-match", .text = "all"},
                                      {ladder_header(level), .number = digit}});
            else
                check(declarer, DECLARE_QUEUE, queue);
        }
        *done |= (uint16_t)(1U | 1U << digit);
    }
}

void ladder_check_queues(const struct destination *destination, struct declarer declarer)
{
    struct ladder_checks checks = {0};
    for (uint8_t digit = 1; digit <= 9; digit++) {
        struct ladder_route route = {.digit_count = digit > TOP_DIGIT ? TOP_LEVEL : LADDER_LEVELS};
        memset(route.digits, digit, sizeof route.digits);
        ladder_check_route(destination, &route, false, &checks, declarer);
    }
}
