/* Each rule is turned into one of the core's rows, so that both are refused and listed alike. */
#include "servlet/loader/rules.h"

#include "base/chars.h"
#include "config/build/features.h"

const eg_interceptor *interceptor_of(const struct eg_module *module) {
    return module->descriptor ? module->descriptor->interceptor : NULL;
}

const eg_rule *rules_of(const struct eg_module *module) {
    static const eg_rule none = {0};
    const eg_interceptor *interceptor = interceptor_of(module);
    return interceptor && interceptor->rules ? interceptor->rules : &none;
}

const eg_rule *rules_find(const struct eg_module *module, const char *name) {
    const eg_rule *rule = rules_of(module);
    while (rule->name && eg_strcasecmp(rule->name, name) != 0)
        rule++;
    return rule->name ? rule : NULL;
}

static struct directive as_core_row(const eg_rule *rule) {
    int least = rule->min_words > 1 ? rule->min_words : 1;
    int most = rule->max_words > least ? rule->max_words : least;
    return (struct directive){.name = rule->name,
                              .syntax = rule->syntax ? rule->syntax : "WORD",
                              .contexts =
                                  (rule->flags & EG_LOCATION_ONLY ? 0 : IN_SERVER | IN_HOST) |
                                  (rule->flags & EG_SERVER_ONLY ? 0 : IN_LOCATION),
                              .extra_words = (size_t)(least - 1),
                              .optional_words = (size_t)(most - least),
                              .help = rule->help ? rule->help : ""};
}

static const char *rule_problem(const struct eg_module *module, const eg_rule *rule) {
    size_t plain = 0;
    while (is_alphanumeric(rule->name[plain]))
        plain++;
    if (plain == 0 || rule->name[plain])
        return "a name is letters and digits";
    if (directive_find(rule->name))
        return "the server has one of that name";
    if (rules_find(module, rule->name) != rule)
        return "it is declared twice";
    if (!rule->apply)
        return "it has no apply function";
    if (rule->flags & ~(unsigned)(EG_SERVER_ONLY | EG_LOCATION_ONLY | EG_ADDS_UP))
        return "its flags can be EG_SERVER_ONLY, EG_LOCATION_ONLY and EG_ADDS_UP";
    return as_core_row(rule).contexts ? NULL : "it is allowed nowhere";
}

bool rules_check_table(const struct eg_module *module, struct diagnostics *diag) {
    const eg_interceptor *interceptor = interceptor_of(module);
    const char *name = module->descriptor->name;
    struct source_pos pos = module->config->pos;
    if (!interceptor)
        return true;
    if (!rules_of(module)->name)
        return diag_add(diag, pos, "the interceptor of module \"%s\" has no rules", name);
    const eg_encoder *encoder = interceptor->encoder;
    if (encoder && !(encoder->begin && encoder->encode && encoder->end))
        return diag_add(diag, pos, "the encoder of module \"%s\" needs begin, encode and end",
                        name);
    for (const eg_rule *rule = interceptor->rules; rule->name; rule++) {
        const char *problem = rule_problem(module, rule);
        if (problem)
            return diag_add(diag, pos, "module \"%s\" has a bad rule \"%s\": %s", name, rule->name,
                            problem);
    }
    return true;
}

bool rules_check_line(const eg_rule *rule, const struct module_line *line,
                      struct diagnostics *diag) {
    struct directive core = as_core_row(rule);
    enum context outside = line->host->is_virtual ? IN_HOST : IN_SERVER;
    return directive_check_context(&core, line->node, line->path ? IN_LOCATION : outside, diag) &&
           directive_check_words(&core, line->node, diag);
}

void rules_print(const struct eg_module *module) {
    for (const eg_rule *rule = rules_of(module); rule->name; rule++) {
        struct directive core = as_core_row(rule);
        directive_print(&core);
        printf("\tModule: %s\n", module->descriptor->name);
    }
}
