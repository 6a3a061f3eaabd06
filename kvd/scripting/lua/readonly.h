/* Tables that a script cannot change. LuaJIT has none, so scripts get a view: an empty table whose
 * hidden metatable reads from the real one and refuses writes. */
#ifndef KVD_SCRIPTING_LUA_READONLY_H
#define KVD_SCRIPTING_LUA_READONLY_H

#include "kvd/scripting/lua/vm.h"

/* Replaces the table on top of the stack with a view of it. */
void readonly_wrap(lua_State *lua);

/* Pops a table, and makes it what the view at index `view` shows. */
void readonly_retarget(lua_State *lua, int view);

/* Replaces the global functions that would see past a view's metatable: rawset, rawget,
 * setmetatable, pairs and table.insert. */
void readonly_guard_library(lua_State *lua);

#endif
