#include "kvd/scripting/lua/sandbox.h"

#include <lualib.h>

#include "kvd/scripting/lua/base_functions.h"
#include "kvd/scripting/lua/json.h"
#include "kvd/scripting/lua/msgpack.h"
#include "kvd/scripting/lua/random.h"
#include "kvd/scripting/lua/readonly.h"
#include "kvd/scripting/lua/struct.h"

/* What is not named here is out of reach, whatever a later LuaJIT adds. */
static const char base_names[] =
    "_VERSION assert collectgarbage error gcinfo getmetatable ipairs load loadstring next pairs "
    "pcall rawequal rawget rawset select setmetatable tonumber tostring type unpack xpcall";

static const struct {
    const char *name;
    const char *members;
} standard_libraries[] = {
    {"bit", "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex"},
    {"coroutine", "create resume running status wrap yield"},
    {"math", "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 "
             "max min mod modf pi pow rad random randomseed sin sinh sqrt tan tanh"},
    {"os", "clock"},
    {"string", "byte char find format gfind gmatch gsub len lower match rep reverse sub upper"},
    {"table", "concat foreach foreachi getn insert maxn remove sort"},
};

static const luaL_Reg added_libraries[] = {
    {"cjson", json_open},
    {"cmsgpack", msgpack_open},
    {"struct", struct_open},
};

/* Pushes a new table with those members of `table`. `names` has spaces between them. */
static void push_selection(lua_State *lua, int table, const char *names)
{
    lua_newtable(lua);
    while (*names != '\0') {
        size_t size = strcspn(names, " ");
        lua_pushlstring(lua, names, size);
        lua_pushvalue(lua, -1);
        lua_rawget(lua, table);
        lua_rawset(lua, -3);
        names += size + (names[size] == ' ');
    }
}

static void add_alias(lua_State *lua, const char *library, const char *alias, const char *name)
{
    lua_getglobal(lua, library);
    lua_getfield(lua, -1, name);
    lua_setfield(lua, -2, alias);
    lua_pop(lua, 1);
}

/* The first literal such as 1LL makes the compiler set up the FFI's types, which it cannot undo if
 * memory runs out halfway. No function of the FFI becomes reachable. */
static void prepare_wide_literals(lua_State *lua)
{
    if (!vm_compile(lua, SLICE("return 1LL"), "=literal"))
        lua_error(lua);
    lua_pop(lua, 1);
}

/* Into the state's first table of globals, which no script sees. */
static void open_standard_libraries(lua_State *lua)
{
    const lua_CFunction openers[] = {luaopen_base, luaopen_bit,    luaopen_math,
                                     luaopen_os,   luaopen_string, luaopen_table};
    for (size_t i = 0; i < COUNT_OF(openers); i++) {
        lua_pushcfunction(lua, openers[i]);
        lua_call(lua, 0, 0);
    }
    add_alias(lua, "math", "mod", "fmod");
    add_alias(lua, "string", "gfind", "gmatch");
    base_functions_replace(lua);
    random_functions_replace(lua);
    readonly_guard_library(lua);
}

/* Methods of strings come from the view at the top of the stack, which is popped. */
static void protect_string_metatable(lua_State *lua)
{
    int view = lua_gettop(lua);
    lua_pushliteral(lua, "");
    lua_newtable(lua);
    lua_getmetatable(lua, view);
    lua_getfield(lua, -1, "__index");
    lua_setfield(lua, -3, "__index");
    lua_pop(lua, 1);

    lua_newtable(lua);
    lua_pushvalue(lua, view);
    lua_setfield(lua, -2, "__index");
    readonly_wrap(lua);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
    lua_pop(lua, 2);
}

static int refuse_missing_name(lua_State *lua)
{
    vm_raise_here(lua, "Script attempted to access nonexistent global variable '%s'",
                  lua_isstring(lua, 2) ? lua_tostring(lua, 2) : luaL_typename(lua, 2));
}

void sandbox_make_strict(lua_State *lua)
{
    lua_newtable(lua);
    lua_pushcfunction(lua, refuse_missing_name);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
}

void sandbox_open(lua_State *lua)
{
    open_standard_libraries(lua);
    prepare_wide_literals(lua);
    push_selection(lua, LUA_GLOBALSINDEX, base_names);
    int globals = lua_gettop(lua);
    for (size_t i = 0; i < COUNT_OF(standard_libraries); i++) {
        lua_getglobal(lua, standard_libraries[i].name);
        push_selection(lua, globals + 1, standard_libraries[i].members);
        readonly_wrap(lua);
        lua_setfield(lua, globals, standard_libraries[i].name);
        lua_pop(lua, 1);
    }
    for (size_t i = 0; i < COUNT_OF(added_libraries); i++) {
        lua_pushcfunction(lua, added_libraries[i].func);
        lua_call(lua, 0, 1);
        readonly_wrap(lua);
        lua_setfield(lua, globals, added_libraries[i].name);
    }
    lua_getfield(lua, globals, "string");
    protect_string_metatable(lua);
    sandbox_make_strict(lua);

    lua_pushvalue(lua, globals);
    readonly_wrap(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, globals, "_G");
    lua_replace(lua, LUA_GLOBALSINDEX);
}
