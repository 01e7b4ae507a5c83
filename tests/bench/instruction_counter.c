/* A plugin for qemu-user, which counts the instructions that a program's first process runs. When
 * that ends, it writes the count to the file that $INSTRUCTIONS_FILE names. Debian has no package
 * with QEMU's header, so this declares what it uses. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef PLUGIN_VERSION
#define PLUGIN_VERSION 1
#endif

struct block;

size_t qemu_plugin_tb_n_insns(const struct block *block);
void qemu_plugin_register_vcpu_tb_trans_cb(uint64_t id, void (*call)(uint64_t, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *block, void (*call)(unsigned, uintptr_t),
                                          int flags, uintptr_t argument);
void qemu_plugin_register_atexit_cb(uint64_t id, void (*call)(uint64_t, void *), void *argument);
int qemu_plugin_install(uint64_t id, const void *facts, int count, char **arguments);

int qemu_plugin_version = PLUGIN_VERSION;

static uint64_t instruction_count;
static pid_t first_process;

static void count_block(unsigned cpu, uintptr_t size)
{
    (void)cpu;
    instruction_count += size;
}

static void watch_block(uint64_t id, struct block *block)
{
    (void)id;
    qemu_plugin_register_vcpu_tb_exec_cb(block, count_block, 0, qemu_plugin_tb_n_insns(block));
}

static void write_count(uint64_t id, void *path)
{
    (void)id;
    FILE *file = getpid() == first_process ? fopen(path, "w") : NULL;
    if (!file)
        return;
    fprintf(file, "totals: %" PRIu64 "\n", instruction_count);
    fclose(file);
}

int qemu_plugin_install(uint64_t id, const void *facts, int count, char **arguments)
{
    (void)facts;
    (void)count;
    (void)arguments;
    first_process = getpid();
    qemu_plugin_register_vcpu_tb_trans_cb(id, watch_block);
    qemu_plugin_register_atexit_cb(id, write_count, getenv("INSTRUCTIONS_FILE"));
    return 0;
}
