/* Opens a module with dlopen, checks its ABI, and calls its start and stop. */
#include "servlet/loader/module.h"

#include "base/list.h"
#include "base/text.h"
#include "servlet/linker/elf_file.h"
#include "servlet/linker/linker.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

static const char DESCRIPTOR[] = "eg_module_descriptor";

_Thread_local const struct eg_module *current_module;

static _Thread_local bool in_setup;
static char last_logged[512]; /* main thread only */

void module_enter(const struct eg_module *module) {
    current_module = module;
    in_setup = module != NULL;
    if (module)
        last_logged[0] = '\0';
}

bool module_is_setting_up(const struct eg_module *module) {
    return in_setup && module == current_module;
}

void module_note_logged(const char *format, va_list arguments) {
    if (!in_setup)
        return;
    int saved_errno = errno;
    struct text text = TEXT_IN(last_logged);
    text_string(&text, "; it logged: ");
    text_vformat(&text, format, arguments);
    while (text.data[text.size - 1] == '\n')
        text.size--;
    text_end(&text);
    errno = saved_errno;
}

const char *module_last_logged(void) {
    return last_logged;
}

static const char *error_text(int error) {
    static const struct {
        int code;
        const char *text;
    } errors[] = {
        {0, "no error"},
        {EG_EINVAL, "an argument is not valid"},
        {EG_ENOMEM, "out of memory"},
        {EG_ESTATE, "not allowed at this point"},
        {EG_ELIMIT, "a limit would be passed"},
        {EG_EIO, "the server's disk failed"},
        {EG_ECLOSED, "the client has gone, or has been answered"},
        {EG_ETIMEDOUT, "the timeout has passed"},
        {EG_ESTOPPING, "the server is stopping"},
        {EG_EREPLY, "an error reply is ready"},
        {EG_EBUSY, "the task was turned away"},
        {EG_ECRASHED, "the task has crashed"},
        {EG_ENOFILE, "the path names no file that can be read"},
        {EG_ENOROOT, "the root folder cannot be opened"},
    };
    for (size_t i = 0; i < array_length(errors); i++)
        if (errors[i].code == error)
            return errors[i].text;
    return NULL;
}

const char *eg_strerror(int error) {
    const char *text = error_text(error);
    return text ? text : "not an error code of eagerd";
}

struct result_text module_result(int result) {
    struct result_text out;
    const char *meaning = error_text(result);
    snprintf(out.text, sizeof out.text, meaning ? "%d (%s)" : "%d", result, meaning);
    return out;
}

static bool check_abi(const struct module_config *config, unsigned major, unsigned minor,
                      struct diagnostics *diag) {
    if (major == EG_ABI_MAJOR && minor <= EG_ABI_MINOR)
        return true;
    return diag_add(diag, config->pos,
                    "cannot load %s: it was built for module ABI %u.%u, and this server has %d.%d;"
                    " rebuild it against this server's eagerd.h%s",
                    config->path, major, minor, EG_ABI_MAJOR, EG_ABI_MINOR,
                    major >= EG_ABI_MAJOR ? ", or upgrade eagerd" : "");
}

static bool cannot_load(const struct module_config *config, const char *why, const char *remedy,
                        struct diagnostics *diag) {
    return diag_add(diag, config->pos, "cannot load %s: %s%s", config->path, why, remedy);
}

static bool dlopen_failed(const struct module_config *config, const char *file, const char *why,
                          struct diagnostics *diag) {
    const char *remedy = "";
    size_t size = strlen(file);
    if (strncmp(why, file, size) == 0 && why[size] == ':')
        why += size + strlen(": ");
    if (strstr(why, "undefined symbol: eg_"))
        remedy = "; this server has no such function";
    else if (strstr(why, "undefined symbol: _Z") || strstr(why, "undefined symbol: __gxx"))
        remedy = "; link it with c++, and with every library that it uses";
    else if (strstr(why, "undefined symbol"))
        remedy = "; is a library missing from its build line?";
    else if (strstr(why, "cannot open shared object") && file != config->path)
        remedy =
            "; install that library, or give the module an absolute rpath ($ORIGIN does not work)";
    return cannot_load(config, why, remedy, diag);
}

static bool refuse_httpd_module(const struct module_config *config, struct diagnostics *diag) {
    const char *replacement = httpd_module_replacement(config->name);
    char memory[256];
    struct text remedy = TEXT_IN(memory);
    if (replacement)
        text_format(&remedy,
                    "; in its place, have one line: LoadModule %s \"${EAGERD_MODULES}/mod_%s.so\"",
                    replacement, replacement);
    else
        text_string(&remedy, httpd_module_is_built_in(config->name)
                                 ? "; eagerd has its work built in, so remove this line"
                                 : "; eagerd has nothing in its place");
    return cannot_load(config, "it is a module of Apache httpd, whose API eagerd does not have",
                       text_end(&remedy), diag);
}

static const void *running_module(void) {
    return current_module ? current_module->descriptor : NULL;
}

bool module_load(struct eg_module *module, const struct module_config *config, const char *file,
                 struct diagnostics *diag) {
    *module = (struct eg_module){.config = config};
    struct elf_facts facts;
    const char *problem = elf_inspect(file, DESCRIPTOR, &facts);
    if (problem)
        return cannot_load(config, problem, "", diag);
    if (facts.is_for_httpd)
        return refuse_httpd_module(config, diag);
    if (facts.has_abi && !check_abi(config, facts.abi_major, facts.abi_minor, diag))
        return false;
    /* Loading such a module would end the process, or fail with a message that hides the cause. */
    if (facts.sanitizer && !dlsym(RTLD_DEFAULT, facts.sanitizer->start_symbol))
        return diag_add(
            diag, config->pos,
            "cannot load %s: it was built with -fsanitize=%s, whose library must be in "
            "the process from its start; start eagerd with "
            "LD_PRELOAD=$(gcc -print-file-name=%s), or build the test with that flag too",
            config->path, facts.sanitizer->name, facts.sanitizer->library);

    struct link_error error;
    current_module = module;
    void *handle = linker_open(file, running_module, &error);
    current_module = NULL;
    if (!handle)
        return dlopen_failed(config, file, error.text, diag);
    const eg_descriptor *descriptor = dlsym(handle, DESCRIPTOR);
    if (!descriptor)
        return cannot_load(config, "it is not an eagerd module",
                           "; its source needs EG_MODULE(name, ...)", diag);
    if (!check_abi(config, descriptor->abi_major, descriptor->abi_minor, diag))
        return false;
    const char *name = descriptor->name ? descriptor->name : "";
    if (!same_module_name(name, config->name))
        return diag_add(diag, config->pos,
                        "%s holds the module \"%s\", not \"%s\"; write: LoadModule %s FILE",
                        config->path, name, config->name, name);
    module->descriptor = descriptor;
    return true;
}

bool module_start(struct eg_module *module, struct diagnostics *diag) {
    unsigned earlier_errors = diag->count;
    module_enter(module);
    int result = module->descriptor->start ? module->descriptor->start(module) : 0;
    module_enter(NULL);
    module->started = result == 0;
    if (diag->count > earlier_errors)
        return false;
    return module->started ||
           diag_add(diag, module->config->pos, "the start of module \"%s\" returned %s%s",
                    module->descriptor->name, module_result(result).text, module_last_logged());
}

void module_stop(struct eg_module *module) {
    current_module = module;
    if (module->started && module->descriptor->stop)
        module->descriptor->stop(module);
    current_module = NULL;
    module->started = false;
}
