#include "inbox/command.h"

#include "message/record.h"

/* These numbers are stored. Tags 10 to 12 hold `since`, and older versions use 18. */
enum tag {
    TAG_ID = 1,
    TAG_KEY = 2,
    TAG_TYPE = 3,
    TAG_CORRELATION_ID = 4,
    TAG_SENDER = 5,
    TAG_REASON = 6,
    TAG_STAGE = 7,
    TAG_FLAGS = 8,
    TAG_ATTEMPTS = 9,
    TAG_PAUSE = 13,
    TAG_HOLD = 14,
    TAG_DEADLINE = 15,
    TAG_OUTCOME = 16,
    TAG_EXIT = 17,
    TAG_MARK = 19,
    TAG_DUE = 20,
    TAG_START_BY = 21,
    TAG_IS_MISSED = 22,
};

enum {
    IS_NOTE = 1,
    OWES_RECEIPT = 2,
    IS_SHARED = 4,
    MAY_COME_AGAIN = 8,
    IS_DUPLICATE = 16,
    AWAITS_NOTICE = 32,
    IS_FORGOTTEN = 64,
    ENDS_PUSH = 128,
};

static enum outcome stored_outcome(enum outcome outcome)
{
    switch (outcome) {
    case OUTCOME_FORGOTTEN:
        return OUTCOME_TOO_LATE;
    case OUTCOME_APPLIED:
        return OUTCOME_DONE;
    case OUTCOME_ROLLED_BACK:
        return OUTCOME_FAILED;
    case OUTCOME_MISSED:
        return OUTCOME_EXPIRED;
    default:
        return outcome;
    }
}

static unsigned flags_of(const struct command *command)
{
    bool ends_push = command->outcome == OUTCOME_APPLIED || command->outcome == OUTCOME_ROLLED_BACK;
    return (command->is_note ? IS_NOTE : 0U) | (command->owes_receipt ? OWES_RECEIPT : 0U) |
           (command->is_shared ? IS_SHARED : 0U) | (command->may_come_again ? MAY_COME_AGAIN : 0U) |
           (command->is_duplicate ? IS_DUPLICATE : 0U) |
           (command->awaits_notice ? AWAITS_NOTICE : 0U) |
           (command->outcome == OUTCOME_FORGOTTEN ? IS_FORGOTTEN : 0U) |
           (ends_push ? ENDS_PUSH : 0U);
}

void command_add_head(struct buffer *out, const struct command *command)
{
    if (!command->is_note) {
        fields_add_text(out, TAG_ID, command->id);
        fields_add_text(out, TAG_KEY, command->key);
        fields_add_text(out, TAG_TYPE, command->type);
        fields_add_text(out, TAG_CORRELATION_ID, command->correlation_id);
        fields_add_text(out, TAG_SENDER, command->sender);
        fields_add_text(out, TAG_REASON, command->reason);
        fields_add_number(out, TAG_OUTCOME, stored_outcome(command->outcome));
        fields_add_number(out, TAG_IS_MISSED, command->outcome == OUTCOME_MISSED);
        fields_add_number(out, TAG_EXIT, (unsigned)(command->exit - COMMAND_NO_EXIT));
        fields_add_number(out, TAG_MARK, command->mark);
    }
    fields_add_number(out, TAG_STAGE, command->stage);
    fields_add_number(out, TAG_FLAGS, flags_of(command));
    fields_add_number(out, TAG_ATTEMPTS, command->attempts);
    record_add_instant(out, command->since);
    fields_add_number(out, TAG_PAUSE, (uint64_t)command->pause_ms);
    fields_add_number(out, TAG_HOLD, (uint64_t)command->hold_ms);
    fields_add_number(out, TAG_DEADLINE, (uint64_t)command->deadline_ms);
    fields_add_number(out, TAG_DUE, (uint64_t)command->due_ms);
    fields_add_number(out, TAG_START_BY, (uint64_t)command->start_by_ms);
    fields_add_end(out);
}

bool command_decode(struct span record, uint64_t serial, struct command *command)
{
    struct fields fields;
    fields_read(&fields, record);
    const struct span *values = fields.values;
    uint64_t flags = fields_number(&fields, TAG_FLAGS, 1);
    *command = (struct command){
        .serial = serial,
        .is_note = flags & IS_NOTE,
        .owes_receipt = flags & OWES_RECEIPT,
        .is_shared = flags & IS_SHARED,
        .may_come_again = flags & MAY_COME_AGAIN,
        .is_duplicate = flags & IS_DUPLICATE,
        .awaits_notice = flags & AWAITS_NOTICE,
        .id = values[TAG_ID],
        .key = values[TAG_KEY],
        .type = values[TAG_TYPE],
        .correlation_id = values[TAG_CORRELATION_ID],
        .sender = values[TAG_SENDER],
        .reason = values[TAG_REASON],
        .body = fields.body,
    };
    command->stage = (enum stage)fields_number(&fields, TAG_STAGE, 1);
    command->attempts = (unsigned)fields_number(&fields, TAG_ATTEMPTS, 2);
    command->since = record_read_instant(&fields);
    command->pause_ms = fields_time_ms(&fields, TAG_PAUSE);
    command->hold_ms = fields_time_ms(&fields, TAG_HOLD);
    command->deadline_ms = fields_time_ms(&fields, TAG_DEADLINE);
    command->due_ms = fields_time_ms(&fields, TAG_DUE);
    command->start_by_ms = fields_time_ms(&fields, TAG_START_BY);
    command->outcome = (enum outcome)fields_number(&fields, TAG_OUTCOME, 1);
    if (fields_number(&fields, TAG_IS_MISSED, 1))
        command->outcome = OUTCOME_MISSED;
    if (flags & IS_FORGOTTEN)
        command->outcome = OUTCOME_FORGOTTEN;
    if (flags & ENDS_PUSH)
        command->outcome = command->outcome == OUTCOME_DONE ? OUTCOME_APPLIED : OUTCOME_ROLLED_BACK;
    command->exit = (int)fields_number(&fields, TAG_EXIT, 2) + COMMAND_NO_EXIT;
    command->mark = fields_number(&fields, TAG_MARK, 8);
    return !fields.is_broken && command->stage < STAGE_COUNT && command->outcome < OUTCOME_COUNT &&
           command->attempts <= COMMAND_MAX_ATTEMPTS;
}

int64_t command_early_ms(const struct command *command, struct instant arrival)
{
    if (command->attempts || !arrival.wall_ms || command->due_ms < arrival.wall_ms)
        return -1;
    return command->due_ms - arrival.wall_ms;
}

bool command_waits_for_due(const struct command *command, struct instant arrival,
                           struct instant now)
{
    if (!now.wall_ms || command->attempts)
        return false;
    /* Those that came early go on by that clock once they are due, and so keep their order. */
    return command->due_ms > now.wall_ms || command_early_ms(command, arrival) >= 0;
}

struct command command_as_memory(const struct command *command)
{
    struct command memory = {
        .serial = command->serial,
        .stage = STAGE_HANDLED,
        .may_come_again = command->may_come_again,
        .awaits_notice = command->awaits_notice,
        .since = command->since,
        .exit = COMMAND_NO_EXIT,
        .id = command->id,
    };
    if (command->stage == STAGE_NOTICE) {
        memory.stage = STAGE_NOTICE;
        memory.sender = command->sender;
        memory.pause_ms = command->pause_ms;
        if (!command->pause_ms)
            memory.since = (struct instant){0};
        if (command->awaits_notice)
            memory.mark = command->mark;
        return memory;
    }
    memory.type = command->type;
    memory.outcome = command->outcome;
    memory.attempts = command->attempts;
    if (command_has_failed(command)) {
        memory.stage = STAGE_FAILED;
        memory.exit = command->exit;
    }
    return memory;
}

bool command_is_only_an_answer(const struct command *command)
{
    return command->is_duplicate || command->outcome == OUTCOME_REFUSED ||
           command->outcome == OUTCOME_TOO_LATE || command->outcome == OUTCOME_FORGOTTEN;
}

bool command_has_failed(const struct command *command)
{
    if (command->is_duplicate)
        return false;
    return command->outcome == OUTCOME_FAILED || command->outcome == OUTCOME_EXPIRED ||
           command->outcome == OUTCOME_INTERRUPTED || command->outcome == OUTCOME_ROLLED_BACK ||
           command->outcome == OUTCOME_MISSED;
}

static const struct {
    const char *name;
    bool is_counted;
    enum counter counter;
} outcomes[OUTCOME_COUNT] = {
    [OUTCOME_DONE] = {.name = "done", .is_counted = true, .counter = COUNT_COMMANDS_DONE},
    [OUTCOME_STARTED] = {.name = "started", .is_counted = true, .counter = COUNT_COMMANDS_STARTED},
    [OUTCOME_FAILED] = {.name = "failed", .is_counted = true, .counter = COUNT_COMMANDS_FAILED},
    [OUTCOME_EXPIRED] = {.name = "expired", .is_counted = true, .counter = COUNT_COMMANDS_EXPIRED},
    [OUTCOME_INTERRUPTED] = {.name = "interrupted",
                             .is_counted = true,
                             .counter = COUNT_COMMANDS_INTERRUPTED},
    [OUTCOME_CANCELLED] = {.name = "cancelled",
                           .is_counted = true,
                           .counter = COUNT_COMMANDS_CANCELLED},
    [OUTCOME_SUPERSEDED] = {.name = "superseded",
                            .is_counted = true,
                            .counter = COUNT_COMMANDS_SUPERSEDED},
    [OUTCOME_REFUSED] = {.name = "refused", .is_counted = true, .counter = COUNT_COMMANDS_REFUSED},
    [OUTCOME_RETURNED] = {.name = "returned"},
    [OUTCOME_TOO_LATE] = {.name = "too-late"},
    [OUTCOME_HELD] = {.name = "held"},
    [OUTCOME_REMEMBERED] = {.name = "remembered"},
    [OUTCOME_FORGOTTEN] = {.name = "forgotten"},
    [OUTCOME_APPLIED] = {.name = "applied",
                         .is_counted = TARRY_WITH_PUSH,
                         .counter = COUNT_COMMANDS_APPLIED},
    [OUTCOME_ROLLED_BACK] = {.name = "rolled-back",
                             .is_counted = TARRY_WITH_PUSH,
                             .counter = COUNT_COMMANDS_ROLLED_BACK},
    [OUTCOME_MISSED] = {.name = "missed",
                        .is_counted = TARRY_WITH_RECURRING,
                        .counter = COUNT_COMMANDS_MISSED},
};

const char *command_outcome_name(enum outcome outcome)
{
    return outcomes[outcome].name;
}

bool command_outcome_counter(enum outcome outcome, enum counter *counter)
{
    *counter = outcomes[outcome].counter;
    return outcomes[outcome].is_counted;
}

bool stage_is_running(enum stage stage)
{
    return stage == STAGE_RUNNING || stage == STAGE_RUNNING_CANCELLED;
}

bool stage_is_over(enum stage stage)
{
    return stage != STAGE_WAITING && !stage_is_running(stage);
}

bool stage_is_memory(enum stage stage)
{
    return stage == STAGE_HANDLED || stage == STAGE_FAILED || stage == STAGE_NOTICE;
}
