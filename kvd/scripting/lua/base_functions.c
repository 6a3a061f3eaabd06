#include "kvd/scripting/lua/base_functions.h"

/* ---- Loading ---- */

static int load_result(lua_State *lua, bool loaded)
{
    if (loaded)
        return 1;
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

static int load_string(lua_State *lua)
{
    struct slice source = vm_check_slice(lua, 1);
    return load_result(lua, vm_compile(lua, source, luaL_optstring(lua, 2, source.data)));
}

static int load_pieces(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    const char *name = luaL_optstring(lua, 2, "=(load)");
    luaL_Buffer source;
    luaL_buffinit(lua, &source);
    for (;;) {
        vm_check(lua);
        lua_pushvalue(lua, 1);
        lua_call(lua, 0, 1);
        if (!lua_isstring(lua, -1) || vm_to_slice(lua, -1).size == 0)
            break;
        luaL_addvalue(&source);
    }
    lua_pop(lua, 1);
    luaL_pushresult(&source);
    return load_result(lua, vm_compile(lua, vm_to_slice(lua, -1), name));
}

/* ---- Catching errors ---- */

/* As in Redis, an error table is caught as its text. */
static int protected_call(lua_State *lua)
{
    luaL_checkany(lua, 1);
    vm_check(lua);
    lua_pushboolean(lua, true);
    lua_insert(lua, 1);
    if (lua_pcall(lua, lua_gettop(lua) - 2, LUA_MULTRET, 0) == 0)
        return lua_gettop(lua);
    vm_check(lua);
    if (lua_istable(lua, 2))
        (void)vm_push_field(lua, 2, "err", LUA_TSTRING);
    lua_pushboolean(lua, false);
    lua_insert(lua, -2);
    return 2;
}

/* An abort is raised inside the hook, where no hook could stop a handler, so none is run. */
static int handle_unless_aborted(lua_State *lua)
{
    if (vm_of(lua)->abort_reason == NULL) {
        lua_pushvalue(lua, lua_upvalueindex(1));
        lua_insert(lua, 1);
        lua_call(lua, 1, 1);
    }
    return 1;
}

static int protected_call_with_handler(lua_State *lua)
{
    luaL_checkany(lua, 2);
    vm_check(lua);
    lua_settop(lua, 2);
    lua_pushcclosure(lua, handle_unless_aborted, 1);
    lua_insert(lua, 1);
    bool succeeded = lua_pcall(lua, 0, LUA_MULTRET, 1) == 0;
    vm_check(lua);
    luaL_checkstack(lua, 1, "too many results");
    lua_pushboolean(lua, succeeded);
    lua_replace(lua, 1);
    return lua_gettop(lua);
}

/* ---- Chains of C functions, which no hook sees. Each has the original as its upvalue. ---- */

static int to_string(lua_State *lua)
{
    luaL_checkany(lua, 1);
    lua_settop(lua, 1);
    if (lua_isstring(lua, 1)) {
        (void)lua_tostring(lua, 1);
        return 1;
    }
    vm_check(lua);
    if (!luaL_getmetafield(lua, 1, "__tostring"))
        lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, 1, 1);
    return 1;
}

static int make_coroutine(lua_State *lua)
{
    luaL_argcheck(lua, lua_isfunction(lua, 1) && !lua_iscfunction(lua, 1), 1,
                  "Lua function expected");
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

static void wrap_member(lua_State *lua, int table, const char *name, lua_CFunction wrapper)
{
    lua_getfield(lua, table, name);
    lua_pushcclosure(lua, wrapper, 1);
    lua_setfield(lua, table, name);
}

void base_functions_replace(lua_State *lua)
{
    lua_register(lua, "load", load_pieces);
    lua_register(lua, "loadstring", load_string);
    lua_register(lua, "pcall", protected_call);
    lua_register(lua, "xpcall", protected_call_with_handler);
    wrap_member(lua, LUA_GLOBALSINDEX, "tostring", to_string);
    lua_getglobal(lua, "coroutine");
    wrap_member(lua, lua_gettop(lua), "create", make_coroutine);
    wrap_member(lua, lua_gettop(lua), "wrap", make_coroutine);
    lua_pop(lua, 1);
}
