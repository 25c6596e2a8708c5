/* The helper processes. Each has the secrets and the module of just one config line. */
#pragma once

/* Sends one message by one notifier. Takes {"line", "module", "id", "notices"} from its IPC socket,
 * and answers {"ok", "answer"}. */
_Noreturn void notifier_process_main(void);

/* Holds one connection to a config centre, through a module's provider. */
_Noreturn void watcher_process_main(void);
