#include "kvd/scripting/lua/json.h"

/* The library installs no header. */
int luaopen_cjson(lua_State *lua);

enum {
    /* cjson reserves six bytes for each byte of a string, and doubles its buffer up to 1 GiB. */
    MAX_TEXT_SIZE = 160 * 1000 * 1000,
    ITEM_SIZE = 4, /* a short number or a pair of quotes, and a comma */
    ESCAPE_SIZE = sizeof "\\u0000" - 1,
    KEPT_BUFFER_SIZE = 4096,
    HOLE_SIZE = sizeof "null",

    DECODED_TABLE_SIZE = 64,
    DECODED_ITEM_SIZE = 16,

    /* The upvalues of the guards. */
    ORIGINAL = 1,
    SPARSE_ARRAY_SETTINGS,
    KEEP_BUFFER_SETTING,
};

struct allowance {
    double left; /* bytes */
};

static void spend(lua_State *lua, struct allowance *allowance, double size)
{
    allowance->left -= size;
    if (allowance->left < 0)
        vm_raise_here(lua, "Cannot serialise, the text would be too large");
}

/* Whether cjson would write the missing items of an array as nulls. */
static bool fills_holes(lua_State *lua, double largest_index, double count)
{
    lua_pushvalue(lua, lua_upvalueindex(SPARSE_ARRAY_SETTINGS));
    lua_call(lua, 0, 3);
    double ratio = lua_tonumber(lua, -2);
    double always_up_to = lua_tonumber(lua, -1);
    lua_pop(lua, 3);
    return ratio == 0 || largest_index <= count * ratio || largest_index <= always_up_to;
}

static double escaped_size(struct slice text)
{
    size_t size = text.size;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        size += byte < ' ' || byte == 0x7f ? ESCAPE_SIZE - 1 : 0;
        size += byte == '"' || byte == '\\' || byte == '/';
    }
    return (double)size;
}

/* Pops the value. */
static void measure(lua_State *lua, struct allowance *allowance, int depth)
{
    int type = lua_type(lua, -1);
    spend(lua, allowance,
          ITEM_SIZE + (type == LUA_TSTRING ? escaped_size(vm_to_slice(lua, -1)) : 0));
    if (type == LUA_TTABLE) {
        if (depth > VM_MAX_NESTING || !lua_checkstack(lua, 6))
            vm_raise_here(lua, "Cannot serialise, excessive nesting (%d)", depth);
        double largest_index = 0;
        double count = 0;
        for (lua_pushnil(lua); lua_next(lua, -2); count++) {
            measure(lua, allowance, depth + 1);
            if (lua_type(lua, -1) == LUA_TSTRING)
                spend(lua, allowance, ITEM_SIZE + escaped_size(vm_to_slice(lua, -1)));
            else if (lua_tonumber(lua, -1) > largest_index)
                largest_index = lua_tonumber(lua, -1);
        }
        if (largest_index > count && fills_holes(lua, largest_index, count))
            spend(lua, allowance, HOLE_SIZE * (largest_index - count));
    }
    lua_pop(lua, 1);
}

/* Each cjson.new() would keep its buffer, which is not Lua's memory, at the largest that it has
 * been. Turning that setting off frees it. */
static void drop_kept_buffer(lua_State *lua)
{
    int setting = lua_upvalueindex(KEEP_BUFFER_SETTING);
    lua_pushvalue(lua, setting);
    lua_pushvalue(lua, setting);
    lua_call(lua, 0, 1);
    lua_pushvalue(lua, setting);
    lua_pushboolean(lua, false);
    lua_call(lua, 1, 0);
    lua_call(lua, 1, 0);
}

/* cjson would leak its buffer if Lua refused it memory. */
static int call_original(lua_State *lua, bool drops_buffer)
{
    lua_pushvalue(lua, lua_upvalueindex(ORIGINAL));
    lua_insert(lua, 1);
    vm_of(lua)->may_exceed_limit = true;
    int outcome = lua_pcall(lua, 1, 1, 0);
    if (drops_buffer)
        drop_kept_buffer(lua);
    vm_of(lua)->may_exceed_limit = false;
    if (outcome != 0)
        vm_raise_here(lua, "%s", lua_tostring(lua, -1));
    return 1;
}

static int guarded_encode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    double limit = (double)MIN_OF(vm_of(lua)->task->memory_limit, (size_t)MAX_TEXT_SIZE);
    struct allowance allowance = {limit};
    vm_check_room(lua, 0);
    lua_pushvalue(lua, 1);
    measure(lua, &allowance, 1);
    return call_original(lua, limit - allowance.left > KEPT_BUFFER_SIZE);
}

/* Roughly. Counting what is inside strings errs on the safe side. */
static size_t decoded_size(struct slice text)
{
    size_t size = text.size;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        size += byte == '[' || byte == '{' ? DECODED_TABLE_SIZE : 0;
        size += byte == ',' || byte == ':' ? DECODED_ITEM_SIZE : 0;
    }
    return size;
}

static int guarded_decode(lua_State *lua)
{
    luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
    vm_check_room(lua, decoded_size(vm_check_slice(lua, 1)));
    return call_original(lua, false);
}

int json_open(lua_State *lua)
{
    lua_pushcfunction(lua, luaopen_cjson);
    lua_call(lua, 0, 1);
    lua_getfield(lua, -1, "encode");
    lua_getfield(lua, -2, "encode_sparse_array");
    lua_getfield(lua, -3, "encode_keep_buffer");
    lua_pushcclosure(lua, guarded_encode, 3);
    lua_setfield(lua, -2, "encode");
    lua_getfield(lua, -1, "decode");
    lua_pushcclosure(lua, guarded_decode, 1);
    lua_setfield(lua, -2, "decode");
    lua_pushcfunction(lua, json_open);
    lua_setfield(lua, -2, "new");
    return 1;
}
