#include "kvd/scripting/lua/random.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"

static struct drand48_data *generator_of(lua_State *lua)
{
    return lua_touserdata(lua, lua_upvalueindex(1));
}

static int draw(lua_State *lua)
{
    long drawn;
    (void)lrand48_r(generator_of(lua), &drawn);
    double fraction = (double)(drawn % INT32_MAX) / INT32_MAX;
    int count = lua_gettop(lua);
    if (count > 2)
        vm_raise_here(lua, "wrong number of arguments");
    if (count == 0) {
        lua_pushnumber(lua, fraction);
        return 1;
    }
    double low = count == 2 ? trunc(luaL_checknumber(lua, 1)) : 1;
    double high = trunc(luaL_checknumber(lua, count));
    luaL_argcheck(lua, low <= high, count, "interval is empty");
    lua_pushnumber(lua, floor(fraction * (high - low + 1)) + low);
    return 1;
}

static int set_seed(lua_State *lua)
{
    (void)srand48_r(vm_truncate(luaL_checknumber(lua, 1)), generator_of(lua));
    return 0;
}

void random_functions_replace(lua_State *lua)
{
    long seed;
    random_from_system(&seed, sizeof seed);
    lua_getglobal(lua, "math");
    (void)srand48_r(seed, lua_newuserdata(lua, sizeof(struct drand48_data)));
    lua_pushvalue(lua, -1);
    lua_pushcclosure(lua, draw, 1);
    lua_setfield(lua, -3, "random");
    lua_pushcclosure(lua, set_seed, 1);
    lua_setfield(lua, -2, "randomseed");
    lua_pop(lua, 1);
}
