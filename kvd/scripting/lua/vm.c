#include "kvd/scripting/lua/vm.h"

#include <assert.h>
#include <luajit.h>
#include <stdio.h>

#include "base/alloc.h"

#define OUT_OF_MEMORY "ERR not enough memory: Lua would exceed 'script-max-memory'"

enum {
    /* LuaJIT does not limit recursion through C functions, so the hook does. The largest of their
     * frames takes 9 KiB, which bounds what can be added between two ticks to 2 MiB or so. */
    INSTRUCTIONS_PER_TICK = 512,
    MAX_C_STACK = 2 * 1024 * 1024,

    /* These stay at the bottom of the main stack. */
    HANDLER_SLOT = 1,
    TRAMPOLINE_SLOT = 2,
};

/* ---- Memory ---- */

static void *allocate(void *context, void *block, size_t old_size, size_t new_size)
{
    struct vm *vm = context;
    if (new_size > old_size && vm->task != NULL && !vm->may_exceed_limit &&
        vm->pool->memory + (new_size - old_size) > vm->task->memory_limit)
        return NULL;
    void *resized = vm->heap.resize(vm->heap.context, block, old_size, new_size);
    if (resized == NULL && new_size != 0)
        out_of_memory(new_size);
    vm->memory += new_size - old_size;
    vm->pool->memory += new_size - old_size;
    return resized;
}

#ifdef UNDER_ADDRESS_SANITIZER
static void *resize_in_sight(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    (void)old_size;
    if (new_size != 0)
        return realloc(block, new_size);
    free(block);
    return NULL;
}
#endif

/* The heap is LuaJIT's own, as malloc() may give addresses above the 47 bits that it can hold. The
 * sanitizer's are below that, and it can see only into its own. */
static void open_counted_state(struct vm *vm)
{
#ifdef UNDER_ADDRESS_SANITIZER
    vm->lua = lua_newstate(resize_in_sight, NULL);
#else
    vm->lua = luaL_newstate();
#endif
    if (vm->lua == NULL)
        out_of_memory(sizeof *vm);
    vm->heap.resize = lua_getallocf(vm->lua, &vm->heap.context);
    vm->memory = (size_t)lua_gc(vm->lua, LUA_GCCOUNT, 0) * KIB;
    vm->memory += (size_t)lua_gc(vm->lua, LUA_GCCOUNTB, 0);
    vm->pool->memory += vm->memory;
    lua_setallocf(vm->lua, allocate, vm);
}

/* LuaJIT unmaps its heap only if it finds its own allocator in place. */
static void close_counted_state(struct vm *vm)
{
    lua_setallocf(vm->lua, vm->heap.resize, vm->heap.context);
    lua_close(vm->lua);
    vm->pool->memory -= vm->memory;
}

/* A collection allocates, to shrink the table of strings. A refusal would be raised in the main
 * coroutine, which need not be the one that is running. */
static void collect(struct vm_pool *pool)
{
    for (size_t i = 0; i < pool->members.count; i++) {
        struct vm *vm = pool->members.items[i];
        bool could_exceed_limit = vm->may_exceed_limit;
        vm->may_exceed_limit = true;
        lua_gc(vm->lua, LUA_GCCOLLECT, 0);
        vm->may_exceed_limit = could_exceed_limit;
    }
    pool->live_memory = pool->memory;
}

/* LuaJIT does not collect when an allocation is refused, so garbage must go before that: once it
 * may have taken half of the room that was left. */
static void collect_if_short(struct vm_pool *pool, size_t limit)
{
    pool->live_memory = MIN_OF(pool->live_memory, pool->memory);
    size_t room = limit - MIN_OF(pool->live_memory, limit);
    if (UNLIKELY(pool->memory - pool->live_memory > MAX_OF(room / 2, limit / 32)))
        collect(pool);
}

void vm_check_room(lua_State *lua, size_t size)
{
    struct vm *vm = vm_of(lua);
    if (vm->pool->memory + size > vm->task->memory_limit)
        collect(vm->pool);
    if (vm->pool->memory + size > vm->task->memory_limit)
        vm_raise(lua, OUT_OF_MEMORY);
}

/* ---- Errors ---- */

bool vm_push_field(lua_State *lua, int table, const char *name, int type)
{
    lua_pushstring(lua, name);
    lua_rawget(lua, table);
    if (lua_type(lua, -1) == type)
        return true;
    lua_pop(lua, 1);
    return false;
}

void vm_push_error(lua_State *lua, struct slice message)
{
    lua_createtable(lua, 0, 1);
    vm_push_slice(lua, message);
    lua_setfield(lua, -2, "err");
}

void vm_raise(lua_State *lua, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    lua_pushvfstring(lua, format, args);
    va_end(args);
    vm_push_error(lua, vm_to_slice(lua, -1));
    lua_error(lua);
    abort();
}

void vm_raise_here(lua_State *lua, const char *format, ...)
{
    va_list args;
    luaL_where(lua, 1);
    va_start(args, format);
    lua_pushvfstring(lua, format, args);
    va_end(args);
    lua_concat(lua, 2);
    lua_error(lua);
    abort();
}

/* Records the innermost Lua frame, while the stack still stands. */
static int locate_error(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    struct vm_failure *failure = &vm->failure;
    lua_Debug frame;
    for (int level = 1; lua_getstack(lua, level, &frame) && lua_getinfo(lua, "Sl", &frame);
         level++) {
        if (frame.currentline > 0) {
            (void)snprintf(failure->source, sizeof failure->source, "%s", frame.source);
            failure->line = frame.currentline;
            return 1;
        }
    }
    if (vm->task->source == NULL)
        return 1;
    (void)snprintf(failure->source, sizeof failure->source, "%s", vm->task->source);
    failure->line = vm->task->last_line;
    if (lua_type(lua, 1) == LUA_TSTRING) {
        lua_pushfstring(lua, "%s:%d: ", failure->source + 1, failure->line);
        if (!slice_starts_with(vm_to_slice(lua, 1), slice_from_string(failure->source + 1))) {
            lua_insert(lua, 1);
            lua_concat(lua, 2);
        }
        lua_settop(lua, 1);
    }
    return 1;
}

static void describe_error(lua_State *lua, struct buffer *message)
{
    int error = lua_gettop(lua);
    if (lua_istable(lua, error) && vm_push_field(lua, error, "err", LUA_TSTRING))
        buffer_printf(message, "%s", lua_tostring(lua, -1));
    else if (lua_istable(lua, error))
        buffer_printf(message, "ERR unknown error");
    else if (lua_isstring(lua, error))
        buffer_printf(message, "ERR %s", lua_tostring(lua, error));
    else if (lua_isboolean(lua, error))
        buffer_printf(message, "ERR %s", lua_toboolean(lua, error) ? "true" : "false");
    else
        buffer_printf(message, "ERR %s", luaL_typename(lua, error));
}

/* ---- Stopping ---- */

static void on_tick(lua_State *lua, lua_Debug *frame)
{
    (void)frame;
    struct vm *vm = vm_of(lua);
    if (vm->abort_reason == NULL && vm->task->tick != NULL)
        vm->task->tick(vm->task->context);
    vm_check(lua);
    collect_if_short(vm->pool, vm->task->memory_limit);
}

void vm_abort(struct vm *vm, const char *reason)
{
    vm->abort_reason = reason;
    /* One hook serves all coroutines. Whatever catches the error fails at its next instruction. */
    lua_sethook(vm->lua, on_tick, LUA_MASKCOUNT, 1);
}

void vm_check(lua_State *lua)
{
    struct vm *vm = vm_of(lua);
    if (vm->stack_base - (const char *)__builtin_frame_address(0) > MAX_C_STACK)
        vm_abort(vm, "ERR C stack overflow");
    if (vm->abort_reason != NULL) {
        lua_pushnil(lua);
        lua_error(lua);
    }
}

/* ---- Running ---- */

static int run_task(lua_State *lua)
{
    const struct vm_task *task = vm_of(lua)->task;
    task->run(lua, task->context);
    return 0;
}

static void note_failure(struct vm *vm, int outcome)
{
    struct buffer *message = &vm->failure.message;
    buffer_reset(message, KIB);
    if (vm->abort_reason != NULL)
        buffer_printf(message, "%s", vm->abort_reason);
    else if (outcome == LUA_ERRMEM)
        buffer_printf(message, OUT_OF_MEMORY);
    else
        describe_error(vm->lua, message);

    vm->abort_reason = NULL;
    lua_sethook(vm->lua, on_tick, LUA_MASKCOUNT, INSTRUCTIONS_PER_TICK);
    lua_settop(vm->lua, TRAMPOLINE_SLOT);
    if (outcome == LUA_ERRMEM)
        collect(vm->pool);
}

bool vm_protect(struct vm *vm, const struct vm_task *task)
{
    assert(vm->task == NULL);
    vm->failure.line = 0;
    vm->stack_base = __builtin_frame_address(0);
    vm->task = task;
    lua_pushvalue(vm->lua, TRAMPOLINE_SLOT);
    int outcome = lua_pcall(vm->lua, 0, 0, HANDLER_SLOT);
    vm->task = NULL;

    bool succeeded = outcome == 0 && vm->abort_reason == NULL;
    if (!succeeded)
        note_failure(vm, outcome);
    collect_if_short(vm->pool, task->memory_limit);
    return succeeded;
}

bool vm_compile(lua_State *lua, struct slice source, const char *name)
{
    return luaL_loadbufferx(lua, source.data, source.size, name, "t") == 0;
}

struct vm *vm_create(struct vm_pool *pool)
{
    struct vm *vm = xcalloc(1, sizeof *vm);
    vm->pool = pool;
    VECTOR_PUSH(&pool->members, vm);
    open_counted_state(vm);
    (void)luaJIT_setmode(vm->lua, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    lua_sethook(vm->lua, on_tick, LUA_MASKCOUNT, INSTRUCTIONS_PER_TICK);
    lua_pushcfunction(vm->lua, locate_error);
    lua_pushcfunction(vm->lua, run_task);
    return vm;
}

void vm_destroy(struct vm *vm)
{
    if (vm == NULL)
        return;
    close_counted_state(vm);
    struct vm_pool *pool = vm->pool;
    size_t at = 0;
    while (pool->members.items[at] != vm)
        at++;
    VECTOR_REMOVE(&pool->members, at);
    if (pool->members.count == 0)
        VECTOR_FREE(&pool->members);
    buffer_free(&vm->failure.message);
    free(vm);
}
