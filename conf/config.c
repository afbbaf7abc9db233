#include "conf/config.h"

#include "base/memory.h"
#include "conf/source.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void config_default_settings(struct group_settings *settings)
{
    struct periods periods;
    periods_init(&periods);
    group_settings_init(settings, &periods);
}

struct group_config *config_find_group(const struct config *config, const char *name)
{
    struct group_config *group;
    HASH_FIND_STR(config->groups, name, group);
    return group;
}

struct group_config *config_add_group(struct config *config, const char *name)
{
    struct group_config *group = memory_new(sizeof *group);
    group->name = memory_copy_text(name);
    config_default_settings(&group->settings);
    HASH_ADD_KEYPTR(hh, config->groups, group->name, strlen(name), group);
    return group;
}

static void free_group(struct group_config *group)
{
    free(group->name);
    group_settings_free(&group->settings);
    group_record_free(&group->record);
    group_record_free(&group->saved);
    free(group);
}

void config_remove_group(struct config *config, struct group_config *group)
{
    HASH_DEL(config->groups, group);
    free_group(group);
}

void config_free_groups(struct config *config)
{
    struct group_config *group = config->groups;
    HASH_CLEAR(hh, config->groups);
    while (group) {
        struct group_config *next = group->hh.next;
        free_group(group);
        group = next;
    }
}

void config_note(struct config *config, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    names_add(&config->notes, memory_copy_text(text));
}

bool config_check_script(const struct config *config, struct slice path, struct error *error)
{
    if (path.length == 0)
        return true;
    char *given = memory_format("%.*s", (int)path.length, path.data);
    char *script = source_resolve(config->dir, given);
    struct stat status;
    bool found = access(script, X_OK) == 0 && stat(script, &status) == 0;
    bool runs = (found && S_ISREG(status.st_mode)) ||
                error_set(error, "cannot run the script %s: %s", script, found ? "it is not a file" : strerror(errno));
    free(script);
    free(given);
    return runs;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->webhook_count; i++) {
        settings_free(&webhook_table, &config->webhooks[i]);
        free(config->webhooks[i].name);
        free(config->webhooks[i].place);
    }
    free(config->webhooks);
    settings_free(&process_table, config);
    settings_free(&sentinel_table, config);
    config_free_groups(config);
    names_free(&config->notes);
    free(config->path);
    free(config->id);
    free(config->text);
    free(config);
}
