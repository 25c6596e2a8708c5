"""What is measured: the metrics, and a sample of them."""
from collections.abc import Callable
from dataclasses import dataclass
from statistics import mean, median


@dataclass(frozen=True)
class Metric:
    unit: str
    decimals: int = 0
    more_is_better: bool = False
    combine: Callable[[list[float]], float] = mean  # the slices of a round

    def show(self, value: float) -> str:
        return f"{value:,.{self.decimals}f}"


Sample = dict[Metric, float]

REQUESTS = Metric("requests", combine=sum)
ERRORS = Metric("errors", combine=sum)
RATE = Metric("requests/s", more_is_better=True)
CPU = Metric("CPU µs/request", 2)
BUSY = Metric("% of a CPU")
CLIENT_BUSY = Metric("% of the client's")
P50 = Metric("µs p50", 1, combine=median)
P99 = Metric("ms p99", 2, combine=median)


def values(samples: list[Sample], metric: Metric) -> list[float]:
    return [sample[metric] for sample in samples if metric in sample]


def combine(slices: list[Sample]) -> Sample:
    return {metric: metric.combine(values(slices, metric))
            for sample in slices for metric in sample}
