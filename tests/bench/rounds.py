"""Runs an experiment in interleaved rounds, so that machine noise hits all servers alike."""
import contextlib
import math
import subprocess
import time
from dataclasses import replace

from experiment import Case, Experiment, Result
from figures import ERRORS, Sample, combine
from load import Load
from processes import stolen_seconds
from recipes import PEERS
from server import Recipe, Server, running
from setting import BenchError, Setting

JVM_WARM_UP_S = 25
BYSTANDER_SHARE = 1 / 3  # of a round's seconds
FAILURES = (BenchError, OSError, subprocess.SubprocessError)


def jvm_warm_up_s(setting: Setting) -> int:
    """A short run gets a shorter warm-up."""
    return min(JVM_WARM_UP_S, 2 * setting.rounds * setting.seconds)


class Jvms(contextlib.ExitStack):
    """Keeps the servers that are slow to warm up from one experiment to the next."""

    def __init__(self) -> None:
        super().__init__()
        self.servers: dict[Recipe, Server] = {}

    def get(self, case: Case, setting: Setting, warm_up: Load) -> Server:
        if case.recipe not in self.servers:
            print(f"Warming up {case.name} for {jvm_warm_up_s(setting)} s", flush=True)
            server = self.enter_context(running(case.name, case.recipe, setting))
            self.callback(self.servers.pop, case.recipe, None)
            warm_up(server, jvm_warm_up_s(setting))
            self.servers[case.recipe] = server
        return self.servers[case.recipe]


def cases_of(experiment: Experiment, setting: Setting) -> list[Case]:
    return [case for case in experiment.cases if case.program in ("eagerd", *setting.peers)]


def in_turn(cases: list[Case], turn: int) -> list[Case]:
    """Each has its turn at going first."""
    first = turn % len(cases)
    return cases[first:] + cases[:first]


class Run(contextlib.ExitStack):
    """One experiment, with the servers that it has started."""

    def __init__(self, experiment: Experiment, setting: Setting, jvms: Jvms) -> None:
        super().__init__()
        if experiment.shared_cpus:
            both = setting.server_cpus + setting.client_cpus
            setting = replace(setting, server_cpus=both, client_cpus=both)
        self.experiment, self.setting, self.jvms = experiment, setting, jvms
        self.cases = cases_of(experiment, setting)
        self.servers: dict[str, Server] = {}

    def check(self, server: Server) -> None:
        for page in self.experiment.pages:
            server.check_reply(page)

    def warm(self, case: Case) -> Server:
        if case.name not in self.servers:
            is_java = case.program in PEERS and PEERS[case.program].is_java
            warm_up = self.experiment.warm_up or self.load(case)
            server = (self.jvms.get(case, self.setting, warm_up) if is_java
                      else self.enter_context(running(case.name, case.recipe, self.setting)))
            self.check(server)
            warm_up(server, min(1, 2 * self.experiment.weight))
            server.settle()
            self.servers[case.name] = server
        return self.servers[case.name]

    def load(self, case: Case) -> Load:
        return case.load or self.experiment.load

    def measure(self, case: Case, seconds: float) -> Sample:
        try:
            if self.experiment.fresh:
                with running(case.name, case.recipe, self.setting) as server:
                    self.check(server)
                    return self.load(case)(server, seconds)
            server = self.warm(case)
            try:
                return self.load(case)(server, seconds)
            finally:
                server.settle()
        except FAILURES as error:
            if not self.experiment.may_fail(case):
                raise
            print("Counted as an error:", str(error).partition("\n")[0].rstrip(":"), flush=True)
            return {ERRORS: 1}

    def slices(self, case: Case) -> list[float]:
        """The seconds of each of its measurements in a round."""
        if (whole := self.setting.seconds * self.experiment.weight) < 1:
            return [whole]
        share = BYSTANDER_SHARE if self.experiment.is_bystander(case) else 1
        seconds = math.ceil(whole * share)
        return [1] * seconds if self.experiment.sliced and not self.experiment.fresh else [seconds]

    def round(self, index: int) -> dict[str, Sample]:
        """The cases take turns within it too: a shared machine's speed changes in seconds."""
        left = {case.name: self.slices(case) for case in self.cases}
        taken: dict[str, list[Sample]] = {name: [] for name in left}
        turns = max(map(len, left.values()))
        for turn in range(index * turns, (index + 1) * turns):
            for case in in_turn([case for case in self.cases if left[case.name]], turn):
                taken[case.name].append(self.measure(case, left[case.name].pop()))
        return {name: combine(samples) for name, samples in taken.items()}

    def fill(self, result: Result) -> None:
        if self.experiment.fresh:
            self.jvms.close()
        metric = self.experiment.metric
        rounds = min(self.setting.rounds, self.experiment.most_rounds or self.setting.rounds)
        for index in range(rounds):
            samples = self.round(index)
            for name, sample in samples.items():
                result.rounds.setdefault(name, []).append(sample)
            print(f"Round {index + 1} of {rounds}, {metric.unit}: " + "; ".join(
                f"{name} {metric.show(sample[metric])}" for name, sample in samples.items()
                if metric in sample), flush=True)
        for case in self.cases:
            if case.name in self.servers and not self.experiment.may_fail(case):
                self.check(self.servers[case.name])


def run(experiment: Experiment, setting: Setting, jvms: Jvms) -> Result:
    result, began, stolen_s = Result(experiment), time.monotonic(), stolen_seconds()
    try:
        with Run(experiment, setting, jvms) as current:
            current.fill(result)
    except FAILURES as error:
        result.failure = str(error) or repr(error)
    result.stolen = (stolen_seconds() - stolen_s) / (time.monotonic() - began)
    return result
