#include "spool/reading_budget.h"

enum {
    /* To read a small record takes about as long as to read one of this size. */
    LEAST_COST_BYTES = 2048,
    BUDGET_BYTES = 512 * LEAST_COST_BYTES,
};

bool reading_budget_spend(struct reading_budget *budget, size_t record_bytes)
{
    budget->spent_bytes += record_bytes > LEAST_COST_BYTES ? record_bytes : LEAST_COST_BYTES;
    return !reading_budget_is_spent(budget);
}

bool reading_budget_is_spent(const struct reading_budget *budget)
{
    return budget->spent_bytes >= BUDGET_BYTES;
}

void reading_budget_renew(struct reading_budget *budget)
{
    budget->spent_bytes = 0;
}
