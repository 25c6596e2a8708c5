/* The process that holds one connection to a config centre, through a module's provider. */
#pragma once

_Noreturn void watcher_process_main(void);
