#include "office/answer_tally.h"

#include "delay/timing.h"

static bool expect_listed(struct answer_tally *tally, const struct device_list *list,
                          struct error *error)
{
    struct span key = tally->message->key;
    bool has_key = device_list_has_key(list, key);
    for (size_t i = 0; i < list->count; i++) {
        if (has_key && !listed_device_has_key(&list->items[i], key))
            continue;
        struct tallied_device *device = name_table_add(&tally->devices, span_of(list->items[i].id));
        if (!device)
            return FAIL_MEMORY(error);
        device->is_expected = true;
        tally->expected_count++;
    }
    tally->missing_count = tally->expected_count;
    return true;
}

bool answer_tally_open(struct answer_tally *tally, const struct config *config,
                       const struct message *message, int64_t wait_ms,
                       const struct device_list *list, struct error *error)
{
    int64_t due_in_ms = timing_due_ms(message, message->accepted) - message->accepted.wall_ms;
    *tally = (struct answer_tally){
        .message = message,
        .ends_at_receipt = message->is_held && due_in_ms >= wait_ms,
        .ends_at_first = config->commands.shared,
        .devices = {.record_bytes = sizeof(struct tallied_device)},
    };
    return !list || tally->ends_at_first || expect_listed(tally, list, error);
}

void answer_tally_free(struct answer_tally *tally)
{
    name_table_free(&tally->devices);
}

/* A result has the correlation id of the command that it ends. That is another sender's if this
 * message has cancelled the command, or has only repeated its id. */
static bool counts_though_foreign(const struct answer_tally *tally,
                                  const struct device_answer *answer)
{
    if (!device_answer_is_ending(answer))
        return false;
    if (tally->message->cancels.size)
        return span_is(answer->status, "cancelled");
    const struct tallied_device *device = name_table_find(&tally->devices, answer->device);
    return device && device->state == TALLY_HELD;
}

static enum tally_state state_after(const struct answer_tally *tally,
                                    const struct device_answer *answer)
{
    struct span status = answer->status;
    if (tally->message->cancels.size)
        return span_is(status, "cancelled") || span_is(status, "remembered") ||
                       span_is(answer->reason, ALREADY_CANCELLED_REASON)
                   ? TALLY_SUCCEEDED
                   : TALLY_FAILED;
    /* The earlier push of that name had other contents. */
    if (answer->is_duplicate && span_is(tally->message->type, PUSH_TYPE))
        return TALLY_FAILED;
    if (span_is(status, "held"))
        return tally->ends_at_receipt ? TALLY_SUCCEEDED : TALLY_HELD;
    return span_is(status, "done") || span_is(status, "started") || span_is(status, "applied")
               ? TALLY_SUCCEEDED
               : TALLY_FAILED;
}

bool answer_tally_take(struct answer_tally *tally, const struct device_answer *answer, bool is_own,
                       bool *is_news, struct error *error)
{
    *is_news = false;
    if (!is_own && !counts_though_foreign(tally, answer))
        return true;
    struct tallied_device *device = name_table_add(&tally->devices, answer->device);
    if (!device)
        return FAIL_MEMORY(error);
    enum tally_state state = state_after(tally, answer);
    *is_news =
        device->state == TALLY_AWAITED || (device->state == TALLY_HELD && state != TALLY_HELD);
    if (!*is_news)
        return true;
    device->state = state;
    if (state == TALLY_HELD)
        return true;

    if (device->is_expected)
        tally->missing_count--;
    if (tally->expected_count)
        tally->is_over = !tally->missing_count;
    else
        tally->is_over = tally->ends_at_first || span_equals(answer->device, tally->message->key);
    return true;
}

bool answer_tally_is_missing(const struct answer_tally *tally, const struct tallied_device *device)
{
    return device->state == TALLY_AWAITED ||
           (device->state == TALLY_HELD && !tally->message->is_held);
}

bool answer_tally_verdict(const struct answer_tally *tally, struct error *error)
{
    size_t count = name_table_count(&tally->devices);
    size_t failed_count = 0;
    size_t missing_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct tallied_device *device = name_table_at(&tally->devices, i);
        failed_count += device->state == TALLY_FAILED;
        missing_count += answer_tally_is_missing(tally, device);
    }
    if (failed_count)
        return FAIL(error, ERROR_ON_DEVICE, "devices on which it has not worked: %zu of %zu",
                    failed_count, count);
    if (missing_count == count)
        return FAIL(
            error, ERROR_TRY_LATER,
            "no answer has come in time; the command is sent, and may still be carried out");
    if (missing_count)
        return FAIL(
            error, ERROR_TRY_LATER,
            "devices that have not answered in time, and may still carry it out: %zu of %zu",
            missing_count, count);
    return true;
}
