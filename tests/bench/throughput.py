"""The experiment on whether a short handler costs what nginx's `return 200` costs."""
import contextlib

import recipes
from load import WRK_PACKAGES, measure
from recipes import HELLO_BODY, HELLO_PATH
from rounds import errors_in, interleave, median_rate, print_table
from scraper import PERIOD_S, scraping
from server import Recipe, running
from setting import Setting, require

SERVERS: dict[str, Recipe] = {"eagerd": recipes.eagerd_with_metrics, "nginx": recipes.nginx}
PACKAGES = {"nginx": "nginx", **WRK_PACKAGES}
CONNECTIONS = 64
WARM_UP_S = 1
TARGET_RATIO = 0.9


def run(setting: Setting) -> list[str]:
    require(PACKAGES)
    print(f"A {len(HELLO_BODY)}-byte reply on {CONNECTIONS} keep-alive connections", flush=True)
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(running(name, recipe, setting))
                   for name, recipe in SERVERS.items()]
        scraper = stack.enter_context(scraping(servers[0], setting))
        for server in servers:
            server.check_reply(HELLO_PATH, HELLO_BODY)
            measure(server, HELLO_PATH, CONNECTIONS, WARM_UP_S, setting)
        results = interleave(servers, setting.rounds, setting.seconds, lambda server: measure(
            server, HELLO_PATH, CONNECTIONS, 1, setting))
        for server in servers:
            server.check_reply(HELLO_PATH, HELLO_BODY)

    print_table(results)
    print(f"eagerd's metrics were scraped {scraper.count} times, every {PERIOD_S} s", flush=True)
    ours, theirs = results["eagerd"], results["nginx"]
    ratio = median_rate(ours) / median_rate(theirs)
    by_round = [one.requests_per_s / other.requests_per_s for one, other in zip(ours, theirs)]
    print(f"eagerd / nginx: {ratio:.3f} (single rounds: {min(by_round):.2f} to "
          f"{max(by_round):.2f}; target: {TARGET_RATIO})", flush=True)
    misses = errors_in(results)
    if ratio < TARGET_RATIO:
        misses.append(f"eagerd reached {ratio:.3f} of nginx's rate, below {TARGET_RATIO}")
    return misses
