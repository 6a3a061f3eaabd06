#include "tests/simulation/world.h"

#include <sys/types.h>
#include <time.h>

struct world world;

int world_tell_time(clockid_t clock, struct timespec *now) __asm__("__wrap_clock_gettime");
ssize_t world_draw_bytes(void *bytes, size_t size, unsigned flags) __asm__("__wrap_getrandom");
_Noreturn void world_end_server(int status) __asm__("__wrap__exit");

int world_tell_time(clockid_t clock, struct timespec *now)
{
    int64_t ms = clock == CLOCK_REALTIME ? (int64_t)world.unix_seconds * 1000 : world.steady_ms;
    *now = (struct timespec){ms / 1000, ms % 1000 * 1000000};
    return 0;
}

ssize_t world_draw_bytes(void *bytes, size_t size, unsigned flags)
{
    (void)flags;
    for (size_t i = 0; i < size; i++)
        ((char *)bytes)[i] = (char)random_next(&world.random);
    return (ssize_t)size;
}

_Noreturn void world_end_server(int status)
{
    (void)status;
    longjmp(world.exit, 1);
}
