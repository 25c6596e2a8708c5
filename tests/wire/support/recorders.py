"""The test module's notifier and collector, which write what they get to a file."""
import json

from harness import TEST_MODULES, wait_until

RECORDERS = f'LoadModule recorders "{TEST_MODULES}/mod_recorders.so"\n'


class Recorder:
    def __init__(self, path):
        self.path = path

    def notify(self, *options, name="ops"):
        return f"Notify {name} file to={self.path} {' '.join(options)}\n"

    def collect(self, *options):
        return f"Collect file to={self.path} {' '.join(options)}\n"

    def behave(self, mode=""):
        """From now on: fail, hang, crash, or work."""
        scratch = self.path.with_suffix(".new")
        scratch.write_text(mode)
        scratch.replace(self.path.with_suffix(".mode"))

    def calls(self):
        lines = self.path.read_text().split("\n")[:-1] if self.path.exists() else []
        return [json.loads(line) for line in lines]

    def wait_for_calls(self, count):
        wait_until(lambda: len(self.calls()) >= count, f"{count} calls")
        return self.calls()

    def notices(self, kind=None):
        """Those that were delivered."""
        return [alarm for call in self.calls() if call["ok"] for alarm in call["alarms"]
                if kind in (None, alarm["kind"])]

    def states(self, kind):
        return [notice["state"] for notice in self.notices(kind)]

    def wait_for(self, kind, state):
        return wait_until(lambda: [notice for notice in self.notices(kind)
                                   if notice["state"] == state], f"{kind} {state}")[-1]
