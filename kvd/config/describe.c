#include "kvd/config/describe.h"

#include <inttypes.h>

#include "kvd/config/value_type.h"

static void describe_values(const struct setting *setting, struct buffer *out)
{
    const char *syntax = setting->type->syntax;
    if (setting->choices != NULL) {
        buffer_printf(out, "%s", setting->type->is_list ? "any of " : "");
        for (const struct choice *choice = setting->choices; choice->name != NULL; choice++)
            buffer_printf(out, "%s%s", choice == setting->choices ? "" : ", ", choice->name);
    } else if (syntax != NULL && (setting->type != &type_bytes || setting->min == 0)) {
        buffer_printf(out, "%s", syntax);
    } else if (setting->min == INT32_MIN) {
        buffer_printf(out, "integer");
    } else {
        buffer_printf(out, "%s%" PRId64, syntax != NULL ? "size, " : "", setting->min);
        if (setting->max < INT32_MAX)
            buffer_printf(out, " to %" PRId64, setting->max);
        else
            buffer_printf(out, " or more");
    }
}

static const char *describe_when(unsigned flags)
{
    if (flags & FLAG_ONLY)
        return "flag";
    if (flags & (START_ONLY | DIRECTIVE))
        return "start";
    return flags & PROTECTED ? "protected" : "any time";
}

void settings_describe(setting_description_fn *visit, void *context)
{
    struct buffer values = {0};
    for (size_t i = 0; i < setting_count; i++) {
        const struct setting *setting = &setting_table[i];
        values.size = 0;
        describe_values(setting, &values);
        struct setting_description description = {
            .name = setting->name,
            .alias = setting->alias,
            .class = setting->class,
            .values = values.data,
            .initial = setting->initial != NULL ? setting->initial : "",
            .when = describe_when(setting->flags),
            .about = setting->about,
        };
        visit(context, &description);
    }
    buffer_free(&values);
}
