#include "uplink/suspicion.h"

#include "spool/outbox.h"

enum {
    CLOSES_BEFORE_SINGLE_FLIGHTS = 3,
    CLOSES_WITHOUT_A_PAUSE = 16,
    /* Screening costs a round trip for each group, so a lone forbidden key gets only one. */
    SCREENED_FOR_EACH_KEY = 32,
};

uint32_t suspicion_culprit(const struct suspicion *suspicion, uint32_t last_tag)
{
    uint32_t tag = suspicion->last_cleared_tag + 1;
    return tag <= last_tag && suspicion_wants_barrier(suspicion, tag) ? tag : 0;
}

void suspicion_take_close(struct suspicion *suspicion, bool is_refusal)
{
    suspicion->last_watched_tag = is_refusal ? OUTBOX_WINDOW : 0;
    suspicion->last_cleared_tag = 0;
    suspicion->closes_in_a_row += is_refusal;
}

void suspicion_take_forbidden_key(struct suspicion *suspicion)
{
    if (suspicion->screening_length < OUTBOX_WINDOW)
        suspicion->screening_length += SCREENED_FOR_EACH_KEY;
    suspicion->to_screen_count = suspicion->screening_length;
}

void suspicion_take_confirm(struct suspicion *suspicion)
{
    suspicion->closes_in_a_row = 0;
}

bool suspicion_take_barrier(struct suspicion *suspicion, uint32_t last_tag)
{
    if (!suspicion_culprit(suspicion, last_tag))
        return false;
    suspicion->last_cleared_tag++;
    return true;
}

void suspicion_count_sent(struct suspicion *suspicion)
{
    if (suspicion->to_screen_count)
        suspicion->to_screen_count--;
}

void suspicion_end_screening(struct suspicion *suspicion)
{
    suspicion->screening_length = 0;
    suspicion->to_screen_count = 0;
}

bool suspicion_wants_barrier(const struct suspicion *suspicion, uint32_t tag)
{
    return tag && tag <= suspicion->last_watched_tag;
}

bool suspicion_wants_screening(const struct suspicion *suspicion)
{
    return TARRY_WITH_KEY_SCREEN && suspicion->to_screen_count > 0;
}

bool suspicion_wants_single_flights(const struct suspicion *suspicion)
{
    return suspicion->closes_in_a_row >= CLOSES_BEFORE_SINGLE_FLIGHTS;
}

bool suspicion_wants_pause(const struct suspicion *suspicion)
{
    return suspicion->closes_in_a_row > CLOSES_WITHOUT_A_PAUSE;
}
