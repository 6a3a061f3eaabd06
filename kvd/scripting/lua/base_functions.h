/* Functions of Lua's library whose LuaJIT form would let a script load bytecode or avoid being
 * stopped, or that Redis has changed. */
#ifndef KVD_SCRIPTING_LUA_BASE_FUNCTIONS_H
#define KVD_SCRIPTING_LUA_BASE_FUNCTIONS_H

#include "kvd/scripting/lua/vm.h"

/* Replaces the global load, loadstring, pcall, xpcall, tostring, coroutine.create and
 * coroutine.wrap. */
void base_functions_replace(lua_State *lua);

#endif
