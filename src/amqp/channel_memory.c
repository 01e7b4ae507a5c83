#include "amqp/channel_memory.h"

bool channel_memory_may_check(const struct channel_memory *memory, enum check_scope needed)
{
    switch (memory->scope) {
    case CHECK_EVERYTHING:
        return true;
    case CHECK_WAIT_QUEUES:
        return needed == CHECK_WAIT_QUEUES || needed == CHECK_OWN;
    case CHECK_OWN:
        return needed == CHECK_OWN;
    case CHECK_NOTHING:
        break;
    }
    return false;
}

bool channel_memory_narrow_checks(struct channel_memory *memory)
{
    switch (memory->scope) {
    case CHECK_EVERYTHING:
        memory->scope = CHECK_WAIT_QUEUES;
        return true;
    case CHECK_WAIT_QUEUES:
        memory->scope = CHECK_OWN;
        return true;
    case CHECK_OWN:
        memory->scope = CHECK_NOTHING;
        return true;
    case CHECK_NOTHING:
        break;
    }
    return false;
}

void channel_memory_widen_checks(struct channel_memory *memory)
{
    memory->scope = CHECK_EVERYTHING;
}
