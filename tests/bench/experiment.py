"""What an experiment is: some servers, a load, a metric and a target. And how one is judged."""
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

from figures import ERRORS, RATE, Metric, Sample, values
from load import Load
from pages import HELLO, Page
from server import Recipe, program_of
from setting import Setting

BASELINE, LEAST_OF_BASELINE = "eagerd, baseline", 0.95


@dataclass(frozen=True)
class Case:
    name: str
    recipe: Recipe
    load: Load | None = None  # in place of the experiment's

    @property
    def program(self) -> str:
        return program_of(self.name)


@dataclass(frozen=True)
class Target:
    """Bounds on a median, or on its ratio to the best of some cases or to a number."""
    must: float | None = None
    aim: float | None = None
    against: Sequence[str] = ()
    of: float | None = None
    metric: Metric | None = None  # in place of the experiment's
    case: int = 0  # the index of the one that is judged


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    cases: Sequence[Case]
    load: Load
    targets: Sequence[Target]
    metric: Metric = RATE
    also: Sequence[Metric] = ()  # to show
    pages: Sequence[Page] = (HELLO,)  # whose bytes are checked before and after
    weight: float = 1  # a round's length, in units of --seconds
    sliced: bool = True  # the cases take turns second by second, and not round by round
    most_rounds: int | None = None  # where the figures hardly vary
    warm_up: Load | None = None  # in place of the load
    fresh: bool = False  # each measurement has a new server, and no other runs
    shared_cpus: bool = False  # the server and the client may both use both
    is_optional: bool = False  # it runs only when it is named

    def beside(self, build: Path) -> "Experiment":
        """With the first case again, from that build of eagerd. A rate must keep up with it."""
        first = self.cases[0]

        def recipe(setting: Setting, folder: Path, port: int) -> list[str]:
            return first.recipe(replace(setting, build=build), folder, port)

        must = LEAST_OF_BASELINE if self.metric is RATE else None
        return replace(self, cases=[*self.cases, Case(BASELINE, recipe, first.load)],
                       targets=[*self.targets, Target(must, against=[BASELINE])])

    def is_bystander(self, case: Case) -> bool:
        """Whether the case is only shown, because the experiment's targets do not use it."""
        return any(target.must for target in self.targets) and not any(
            case is self.cases[target.case] or case.name in target.against
            for target in self.targets)

    def may_fail(self, case: Case) -> bool:
        return case.program != "eagerd" and self.is_bystander(case)


@dataclass(frozen=True)
class Score:
    target: Target
    metric: Metric
    value: float  # the median, or its ratio to the base
    base: float | None
    base_name: str
    is_complete: bool  # no case that the target names was left out

    def reaches(self, bound: float | None) -> bool:
        return bound is not None and (
            self.value >= bound if self.metric.more_is_better else self.value <= bound)

    @property
    def is_missed(self) -> bool:
        return (self.is_complete and self.target.must is not None
                and not self.reaches(self.target.must))

    def __str__(self) -> str:
        if self.base is None:
            return f"{self.metric.show(self.value)} {self.metric.unit}"
        return f"{self.value:.3f} × {self.base_name}"


@dataclass
class Result:
    experiment: Experiment
    rounds: dict[str, list[Sample]] = field(default_factory=dict)  # by the case's name
    failure: str = ""  # why it could not be finished
    stolen: float = 0  # the share of its time that a virtual machine's CPUs were kept waiting

    def median(self, name: str, metric: Metric) -> float | None:
        taken = values(self.rounds.get(name, []), metric)
        return median(taken) if taken else None

    def errors(self, name: str) -> int:
        return int(sum(values(self.rounds.get(name, []), ERRORS)))

    def score(self, target: Target) -> Score | None:
        metric = target.metric or self.experiment.metric
        ours = self.median(self.experiment.cases[target.case].name, metric)
        theirs = [(value, name) for name in target.against
                  if (value := self.median(name, metric)) is not None]
        if ours is None or (target.against and not theirs):
            return None
        base, name = target.of, f"{target.of or 0:,g} {metric.unit}"
        if theirs:
            base, name = (max if metric.more_is_better else min)(theirs)
        return Score(target, metric, ours / (base or 1), base, name,
                     len(theirs) == len(target.against))

    def scores(self) -> list[Score]:
        return [score for target in self.experiment.targets if (score := self.score(target))]

    def faults(self) -> list[str]:
        """What makes the figures worthless. A fast 503 is not throughput."""
        return [self.failure] if self.failure else [
            f"{case.name} had {self.errors(case.name):,} errors" for case in self.experiment.cases
            if self.errors(case.name) and not self.experiment.may_fail(case)]

    def misses(self) -> list[str]:
        return self.faults() or [f"{score} misses the target of {score.target.must:g}"
                                 for score in self.scores() if score.is_missed]

    def verdict(self, score: Score) -> str:
        if self.faults():
            return "FAILED"
        if not score.is_complete:
            return "not judged"
        if score.is_missed:
            return "MISSED"
        if score.reaches(score.target.aim):
            return "aim met"
        return "met" if score.target.must else "aim not met" if score.target.aim else ""
