/* What libFuzzer calls. Usage: kvd-fuzz --TARGET [LIBFUZZER_FLAG]... [CORPUS | INPUT]...
 * libFuzzer passes over an argument that starts with two dashes. */
#include <stdint.h>

#include "tests/fuzz/target.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer's calls carry no context. */
static const struct fuzz_target *target;
static void *context;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *first = *argc > 1 ? (*argv)[1] : "";
    target = fuzz_target_named(first + strspn(first, "-"));
    seed_list seeds = {0};
    context = target->open(&seeds);
    seeds_free(&seeds);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    (void)target->run(context, slice_of(data, size));
    return 0;
}
