/* Bounds how much of the spool one step of the loop reads or copies, whatever size its records
 * have. */
#ifndef TARRY_SPOOL_READING_BUDGET_H
#define TARRY_SPOOL_READING_BUDGET_H

#include <stdbool.h>
#include <stddef.h>

/* A zeroed budget is unspent. */
struct reading_budget {
    size_t spent_bytes;
};

/* Counts one record, and returns whether the step may go on to another. */
bool reading_budget_spend(struct reading_budget *budget, size_t record_bytes);
bool reading_budget_is_spent(const struct reading_budget *budget);
void reading_budget_renew(struct reading_budget *budget);

#endif
