#include "tests/daemon/transcript/stage.h"

#include <signal.h>

#include "tests/support/kvd.h"

static void publish_place(struct stage *stage)
{
    const struct instance *instance = &stage->current->instance;
    variables_set_integer(&stage->variables, "port", instance->port);
    variables_set_integer(&stage->variables, "pid", instance->pid);
    variables_set(&stage->variables, "dir", slice_from_string(instance->data_dir));
    char *port = xasprintf("%s_port", stage->current->name);
    char *dir = xasprintf("%s_dir", stage->current->name);
    variables_set_integer(&stage->variables, port, instance->port);
    variables_set(&stage->variables, dir, slice_from_string(instance->data_dir));
    free(port);
    free(dir);
}

enum status stage_select(struct stage *stage, const char *name, struct error *err)
{
    size_t index = 0;
    while (index < stage->servers.count && strcmp(stage->servers.items[index]->name, name) != 0)
        index++;
    if (index == stage->servers.count) {
        struct stage_server *server = xcalloc(1, sizeof *server);
        enum status status = instance_create(&server->instance, stage->program, NULL, err);
        if (status != STATUS_OK) {
            free(server);
            return status;
        }
        server->name = xstrdup(name);
        VECTOR_PUSH(&stage->servers, server);
    }
    stage->current = stage->servers.items[index];
    publish_place(stage);
    return STATUS_OK;
}

enum status stage_start(struct stage *stage, const struct words *flags, struct error *err)
{
    struct stage_server *server = stage->current;
    if (server->instance.pid != 0)
        return error_set(err, STATUS_INVALID, "the server is already running");
    struct words all = {0};
    words_add_all(&all, flags != NULL ? flags : &server->flags);
    if (stage->paged && words_find(&all, "--value-page-size") == all.count)
        (void)words_add_line(&all, SLICE("--value-page-size 128"));
    enum status status = start_with_flags(&server->instance, &all, err);
    if (status != STATUS_OK) {
        words_free(&all);
        return status;
    }
    words_free(&server->flags);
    server->flags = all;
    server->was_started = true;
    publish_place(stage);
    return STATUS_OK;
}

static void close_connections(struct stage_server *server)
{
    for (size_t i = 0; i < server->connections.count; i++) {
        free(server->connections.items[i].name);
        connection_close(&server->connections.items[i].connection);
    }
    VECTOR_FREE(&server->connections);
}

enum status stage_stop(struct stage *stage, int signal_number, int exit_status, struct error *err)
{
    struct instance *instance = &stage->current->instance;
    if (instance->pid == 0)
        return error_set(err, STATUS_INVALID, "the server is not running");
    int actual = instance_stop(instance, signal_number);
    close_connections(stage->current);
    if (actual != exit_status)
        return error_set(err, STATUS_IO, "the server ended with status %d, not %d", actual,
                         exit_status);
    return STATUS_OK;
}

enum status stage_connection(struct stage *stage, const char *name, struct connection **out,
                             struct error *err)
{
    struct stage_server *server = stage->current;
    enum status status = server->was_started ? STATUS_OK : stage_start(stage, NULL, err);
    if (status != STATUS_OK)
        return status;
    size_t index = 0;
    while (index < server->connections.count &&
           strcmp(server->connections.items[index].name, name) != 0)
        index++;
    if (index == server->connections.count)
        VECTOR_PUSH(&server->connections, (struct named_connection){.name = xstrdup(name)});
    *out = &server->connections.items[index].connection;
    return connection_is_open(*out) ? STATUS_OK : connection_open(*out, server->instance.port, err);
}

enum status stage_evict(struct stage *stage, struct error *err)
{
    struct connection *control;
    enum status status = stage_connection(stage, "(control)", &control, err);
    if (status != STATUS_OK || !stage_runs_kvd(stage))
        return status;
    struct value reply = {0};
    enum receipt receipt = connection_call(control, "DEBUG EVICT", &reply);
    if (receipt != RECEIPT_REPLY || reply.type == VALUE_ERROR) {
        struct buffer text = {0};
        receipt_print(&text, receipt, &reply);
        status = error_set(err, STATUS_IO, "DEBUG EVICT got %s", text.data);
        buffer_free(&text);
    }
    value_free(&reply);
    return status;
}

enum status stage_finish(struct stage *stage, struct error *err)
{
    enum status status = STATUS_OK;
    for (size_t i = 0; status == STATUS_OK && i < stage->servers.count; i++) {
        stage->current = stage->servers.items[i];
        if (stage->current->instance.pid != 0)
            status = stage_stop(stage, SIGTERM, 0, err);
    }
    return status;
}

void stage_free(struct stage *stage)
{
    for (size_t i = 0; i < stage->servers.count; i++) {
        struct stage_server *server = stage->servers.items[i];
        close_connections(server);
        instance_destroy(&server->instance);
        words_free(&server->flags);
        free(server->name);
        free(server);
    }
    VECTOR_FREE(&stage->servers);
    variables_free(&stage->variables);
}
