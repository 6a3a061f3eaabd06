#include "kvd/scripting/lua/readonly.h"

#define READONLY_ERROR "Attempt to modify a readonly table"

/* Its address is the key of the real table in a view's metatable. No script can make that key. */
static const char target_key;

/* Pushes the real table, if the value is a view. */
static bool push_target(lua_State *lua, int index)
{
    if (!lua_getmetatable(lua, index))
        return false;
    lua_pushlightuserdata(lua, (void *)&target_key);
    lua_rawget(lua, -2);
    lua_remove(lua, -2);
    if (lua_istable(lua, -1))
        return true;
    lua_pop(lua, 1);
    return false;
}

static int refuse_assignment(lua_State *lua)
{
    vm_raise_here(lua, READONLY_ERROR);
}

void readonly_retarget(lua_State *lua, int view)
{
    lua_getmetatable(lua, view);
    lua_pushlightuserdata(lua, (void *)&target_key);
    lua_pushvalue(lua, -3);
    lua_rawset(lua, -3);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, "__index");
    lua_pop(lua, 1);
}

/* Replaces a table, and above it what getmetatable() is to give, with a view of the table. */
static void make_view(lua_State *lua)
{
    lua_newtable(lua);
    lua_newtable(lua);
    lua_pushcfunction(lua, refuse_assignment);
    lua_setfield(lua, -2, "__newindex");
    lua_pushvalue(lua, -3);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
    lua_remove(lua, -2);
    lua_insert(lua, -2);
    readonly_retarget(lua, lua_gettop(lua) - 1);
}

void readonly_wrap(lua_State *lua)
{
    lua_newtable(lua);
    lua_pushboolean(lua, false);
    make_view(lua);
    make_view(lua);
}

static void check_writable(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (push_target(lua, 1))
        vm_raise(lua, "ERR " READONLY_ERROR);
}

/* The original is its upvalue. It runs in this frame, so its errors name the caller's line. */
static int call_if_writable(lua_State *lua)
{
    check_writable(lua);
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

static int guarded_setmetatable(lua_State *lua)
{
    check_writable(lua);
    luaL_argcheck(lua, lua_isnil(lua, 2) || lua_istable(lua, 2), 2, "nil or table expected");
    if (luaL_getmetafield(lua, 1, "__metatable"))
        vm_raise_here(lua, "cannot change a protected metatable");
    lua_settop(lua, 2);
    lua_setmetatable(lua, 1);
    return 1;
}

/* Leaves two arguments, of which the first is a real table. */
static void look_through_view(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    lua_settop(lua, 2);
    if (push_target(lua, 1))
        lua_replace(lua, 1);
}

static int guarded_rawget(lua_State *lua)
{
    look_through_view(lua);
    lua_rawget(lua, 1);
    return 1;
}

static int next_in_view(lua_State *lua)
{
    look_through_view(lua);
    return lua_next(lua, 1) ? 2 : 0;
}

/* Its upvalue is the original `next`, for which the interpreter has a fast loop. */
static int guarded_pairs(lua_State *lua)
{
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (push_target(lua, 1))
        lua_pushcfunction(lua, next_in_view);
    else
        lua_pushvalue(lua, lua_upvalueindex(1));
    lua_pushvalue(lua, 1);
    lua_pushnil(lua);
    return 3;
}

void readonly_guard_library(lua_State *lua)
{
    lua_register(lua, "setmetatable", guarded_setmetatable);
    lua_register(lua, "rawget", guarded_rawget);
    lua_getglobal(lua, "next");
    lua_pushcclosure(lua, guarded_pairs, 1);
    lua_setglobal(lua, "pairs");
    lua_getglobal(lua, "rawset");
    lua_pushcclosure(lua, call_if_writable, 1);
    lua_setglobal(lua, "rawset");

    lua_getglobal(lua, "table");
    lua_getfield(lua, -1, "insert");
    lua_pushcclosure(lua, call_if_writable, 1);
    lua_setfield(lua, -2, "insert");
    lua_pop(lua, 1);
}
