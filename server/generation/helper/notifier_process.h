/* A process that sends one message by one notifier. */
#pragma once

/* Takes {"line", "module", "id", "notices"} from its channel, and answers {"ok", "answer"}. */
_Noreturn void notifier_process_main(void);
