/* What the samples' pages share: one look, and a few lines of script for buttons that call the
 * server. SAMPLE_PAGE has no percent sign, so it can be part of a printf format. */
#pragma once

#define SAMPLE_HTML "text/html; charset=utf-8"

#define SAMPLE_HEAD(title)                                                                         \
    "<!doctype html>\n"                                                                            \
    "<html lang=en>\n"                                                                             \
    "<meta charset=utf-8>\n"                                                                       \
    "<meta name=viewport content='width=device-width, initial-scale=1'>\n"                         \
    "<meta name=color-scheme content='light dark'>\n"                                              \
    "<link rel=icon href='data:,'>\n"                                                              \
    "<title>" title "</title>\n"                                                                   \
    "<style>\n"                                                                                    \
    "body { font: 1rem/1.6 system-ui, sans-serif; max-width: 40rem; margin: 2rem auto;\n"          \
    "       padding: 0 1rem; overflow-wrap: anywhere }\n"                                          \
    "form, .row { display: flex; flex-wrap: wrap; gap: .5rem; align-items: baseline }\n"           \
    "input, textarea, button, ::file-selector-button { font: inherit; padding: .3rem .6rem }\n"    \
    "input { flex: 1; min-width: 0 }\n"                                                            \
    "input[type=file] { padding: 0 }\n"                                                            \
    "button { min-width: 4.8rem }\n"                                                               \
    "label { display: flex; gap: .5rem; align-items: baseline; min-width: 0 }\n"                   \
    "label, textarea, [role=alert] { flex: 1 40rem; margin: 0 }\n"                                 \
    "[aria-busy] button { opacity: .6; cursor: progress }\n"                                       \
    "li { margin: .5rem 0 }\n"                                                                     \
    "[role=alert] { color: #b3261e }\n"                                                            \
    "[role=alert]:empty { position: absolute }\n"                                                  \
    "@media (prefers-color-scheme: dark) { [role=alert] { color: #ffb4ab } }\n"                    \
    "</style>\n"

/* The head, and a link back to the welcome page. */
#define SAMPLE_PAGE(title) SAMPLE_HEAD(title) "<nav><a href='/'>&larr; All samples</a></nav>\n"

#define SAMPLE_SCRIPT                                                                              \
    "<script>\n"                                                                                   \
    "const find = (selector, root = document) => root.querySelector(selector);\n"                  \
    "// The second click of a double click does nothing, whichever button it lands on.\n"          \
    "addEventListener('click', event => {\n"                                                       \
    "    if (event.detail < 2 || !event.target.closest('button')) return;\n"                       \
    "    event.preventDefault();\n"                                                                \
    "    event.stopPropagation();\n"                                                               \
    "}, true);\n"                                                                                  \
    "// Runs one piece of work at a time for a form or a row, and shows a failure there.\n"        \
    "async function attempt(box, work) {\n"                                                        \
    "    if (box.hasAttribute('aria-busy')) return;\n"                                             \
    "    const alert = find('[role=alert]', box);\n"                                               \
    "    box.setAttribute('aria-busy', true);\n"                                                   \
    "    alert.textContent = '';\n"                                                                \
    "    try {\n"                                                                                  \
    "        await work();\n"                                                                      \
    "    } catch (error) {\n"                                                                      \
    "        alert.textContent = error.message;\n"                                                 \
    "        alert.scrollIntoView({block: 'nearest'});\n"                                          \
    "    }\n"                                                                                      \
    "    box.removeAttribute('aria-busy');\n"                                                      \
    "}\n"                                                                                          \
    "// Like fetch, but a failure throws an Error with a message for the user, and the status.\n"  \
    "async function send(url, options) {\n"                                                        \
    "    const reply = await fetch(url, options).catch(() => null);\n"                             \
    "    if (!reply) throw Error('The server cannot be reached. Try again in a moment.');\n"       \
    "    if (reply.ok) return reply;\n"                                                            \
    "    const {status, headers} = reply;\n"                                                       \
    "    const cause = /^text.plain/.test(headers.get('Content-Type')) && await reply.text();\n"   \
    "    throw Object.assign(Error(cause || `The server answered ${status}.`), {status});\n"       \
    "}\n"                                                                                          \
    "// Takes what has been sent out of an input, and keeps what was typed meanwhile.\n"           \
    "function clearSent(input, sent) {\n"                                                          \
    "    if (input.value.startsWith(sent)) input.value = input.value.slice(sent.length);\n"        \
    "}\n"                                                                                          \
    "</script>\n"
