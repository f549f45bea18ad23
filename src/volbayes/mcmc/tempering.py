"""Parallel tempering, with the non-reversible swaps and the ladder tuning of Syed et al. (2022)."""

import math
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from volbayes.arrays import Array
from volbayes.limits import require_count
from volbayes.mcmc.local import LocalChains, acceptance_probabilities
from volbayes.mcmc.metropolis import Metropolis, best_walk, varied_steps
from volbayes.mcmc.modes import Mode
from volbayes.mcmc.sampler import Chains, Sampler, Setup
from volbayes.mcmc.settings import require_between
from volbayes.mcmc.starts import lane_count, locate, place
from volbayes.mcmc.stepping import SteppedChains
from volbayes.mcmc.target import Target

_MIN_RUNGS, _MAX_RUNGS = 3, 64
# Round trips per evaluation are most frequent when half of the swaps are rejected.
_SWAP_REJECTION = 0.5
# With fewer round trips than this, the weights of the modes are little more than a guess.
_MIN_ROUND_TRIPS = 20
# A run plans for a round trip in this many effective draws, so that small modes get visited.
_DRAWS_PER_TRIP = 6
# The columns of a replica, after its coordinates.
_LOG_DENSITY, _LOG_REFERENCE, _WAS_HOTTEST = -3, -2, -1


@dataclass(frozen=True)
class Tempering(Sampler):
    """Walk at several temperatures at once and swap neighbours, to cross between modes.

    At temperature T the density is p^(1/T) q^(1 - 1/T). The reference q is a very wide normal,
    which keeps hot densities proper however heavy the tails of p. Only draws at T = 1 are kept.
    """

    name = "tempering"
    hottest: float = 1000.0
    """Finds modes up to a few times its square root apart, in standard deviations."""
    rungs: int | None = None
    """The number of temperatures; by default, enough for half of the swaps to be accepted."""

    def __post_init__(self) -> None:
        require_between("hottest", self.hottest, 1, 1e30)
        if self.rungs is not None:
            require_count("rungs", self.rungs, 2, 1000)

    def start(self, target: Target, setup: Setup) -> Chains:
        # This many rungs suit a normal density.
        barrier = math.sqrt(target.dimension / (2 * math.pi)) * math.log(self.hottest)
        rungs = self.rungs or _rungs_for(barrier)
        modes = locate(target, setup)
        lanes = lane_count(target, setup, rungs)
        # Steps take their shape from one mode, as the gaps between modes would distort it.
        share = None if setup.warmup is None else setup.warmup // 4
        start = place(target, modes[:1], lanes, setup)
        pilot = Metropolis().start_from(target, replace(setup, warmup=share), *start)
        rest = None if setup.warmup is None else setup.warmup - pilot.warmup
        chains = TemperedChains(self, replace(setup, warmup=rest), pilot, modes, rungs)
        chains.warm_up()
        return chains


def _rungs_for(barrier: float) -> int:
    """The barrier is the sum of the swaps' rejection rates, which hardly depends on the ladder."""
    return min(max(math.ceil(barrier / _SWAP_REJECTION) + 1, _MIN_RUNGS), _MAX_RUNGS)


class TemperedChains(SteppedChains):
    """A ladder for each lane; all rungs of all lanes make one batch."""

    least_efficiency = 0.005

    def __init__(
        self, settings: Tempering, setup: Setup, pilot: LocalChains, modes: list[Mode], rungs: int
    ) -> None:
        self.betas = np.geomspace(1, 1 / settings.hottest, rungs)
        """One over each temperature, coldest first."""
        super().__init__(pilot.points, setup)
        self.settings, self.target, self.factor = settings, pilot.target, pilot.factor
        self.warmup, self.first_window = pilot.warmup, pilot.first_window
        self.centre = pilot.points.mean(axis=0)
        whitening = pilot.whitening
        distances = [math.hypot(*(mode.point - self.centre) @ whitening) for mode in modes]
        self.whitening = whitening / (2 * max([math.sqrt(settings.hottest), *distances]))
        self.step_sizes = [best_walk(self.dimension) for _ in range(rungs)]

        # Lanes start in every mode that is known, so that R-hat can see whether they mix.
        points = place(self.target, modes, self.lanes, setup)[0] if modes[1:] else pilot.points
        self.replicas = np.zeros((rungs, self.lanes, self.dimension + 3))
        self.replicas[:, :, :_LOG_DENSITY] = points
        self._evaluate(self.replicas)
        self.parity = 0

    def reset_counts(self) -> None:
        super().reset_counts()
        self.swaps, self.swap_tries = np.zeros((2, len(self.betas) - 1))
        self.round_trips = 0

    def step(self) -> None:
        with np.errstate(invalid="ignore"):
            self._walk()
        self._swap()
        self.round_trips += int(np.count_nonzero(self.replicas[0, :, _WAS_HOTTEST]))
        self.replicas[0, :, _WAS_HOTTEST], self.replicas[-1, :, _WAS_HOTTEST] = 0.0, 1.0
        self.points = self.replicas[0, :, :_LOG_DENSITY]

    def _evaluate(self, replicas: Array) -> None:
        rows = replicas.reshape(-1, replicas.shape[2])
        points = rows[:, :_LOG_DENSITY].copy()
        white = (points - self.centre).dot(self.whitening)
        rows[:, _LOG_DENSITY] = self.target.log_density(points)
        rows[:, _LOG_REFERENCE] = -np.vecdot(white, white) / 2

    def _walk(self) -> None:
        rungs, betas = len(self.betas), self.betas[:, None]
        sizes = np.array([size.value for size in self.step_sizes]) / np.sqrt(self.betas)
        steps = varied_steps(self.rng, rungs * self.lanes, self.dimension).dot(self.factor.T)
        proposals = self.replicas.copy()
        proposals[:, :, :_LOG_DENSITY] += sizes[:, None, None] * steps.reshape(
            rungs, self.lanes, -1
        )
        self._evaluate(proposals)
        gains = proposals - self.replicas
        self.log_ratios = (
            betas * gains[..., _LOG_DENSITY] + (1 - betas) * gains[..., _LOG_REFERENCE]
        )
        accepted = self.log_ratios > -self.rng.standard_exponential((rungs, self.lanes))
        np.copyto(self.replicas, proposals, where=accepted[:, :, None])
        self.accepted += int(np.count_nonzero(accepted[0]))
        self.proposed += self.lanes

    def _swap(self) -> None:
        """Even and odd pairs take turns, so a replica keeps its direction until it is refused."""
        self.parity ^= 1
        colder, hotter = slice(self.parity, -1, 2), slice(self.parity + 1, None, 2)
        heights = self.replicas[:, :, _LOG_DENSITY] - self.replicas[:, :, _LOG_REFERENCE]
        gaps = (self.betas[colder] - self.betas[hotter])[:, None]
        log_ratios = gaps * (heights[hotter] - heights[colder])
        accepted = log_ratios > -self.rng.standard_exponential(log_ratios.shape)
        leaving = self.replicas[colder].copy()
        np.copyto(self.replicas[colder], self.replicas[hotter], where=accepted[:, :, None])
        np.copyto(self.replicas[hotter], leaving, where=accepted[:, :, None])
        self.swaps[self.parity :: 2] += accepted.sum(axis=1)
        self.swap_tries[self.parity :: 2] += self.lanes

    @property
    def swap_rates(self) -> Array:
        """The share of swaps accepted between each rung and the next."""
        rates: Array = self.swaps / np.maximum(self.swap_tries, 1)
        return rates

    def tune_step(self) -> None:
        rates = acceptance_probabilities(self.log_ratios).mean(axis=1)
        for size, rate in zip(self.step_sizes, rates.tolist(), strict=True):
            size.update(rate)

    def tune_window(self, window: Array) -> bool:
        """Space the rungs for equal swap rates; settled once half of the replicas go round."""
        rungs = len(self.betas)
        settled = self.round_trips >= rungs * self.lanes / 2
        self.trip_rate = self.round_trips / self.proposed
        # The small addition keeps rungs distinct where every swap was accepted.
        barriers = np.concatenate([[0.0], np.cumsum(1.01 - self.swap_rates)])
        count = self.settings.rungs or (rungs if settled else _rungs_for(barriers[-1]))
        places = np.interp(np.linspace(0, barriers[-1], count), barriers, np.arange(rungs))
        self.betas = np.exp(np.interp(places, np.arange(rungs), np.log(self.betas)))
        nearest = places.round().astype(np.intp)
        self.replicas = self.replicas[nearest]
        self.step_sizes = [copy(self.step_sizes[rung]) for rung in nearest]
        for size in self.step_sizes:
            size.loosen()
        self.reset_counts()
        return settled

    def expected_efficiency(self, slowest: float) -> float:
        # Swaps make the first lag flatter than the rest, and it says nothing of other modes.
        guess = min(slowest / 2, _DRAWS_PER_TRIP * self.trip_rate)
        return max(guess, self.least_efficiency)

    def statistics(self) -> dict[str, float | str | list[float]]:
        return super().statistics() | {
            "temperatures": (1 / self.betas).tolist(),
            "swap_rates": self.swap_rates.tolist(),
            "round_trips": self.round_trips,
        }

    def problems(self) -> list[str]:
        if self.round_trips >= _MIN_ROUND_TRIPS:
            return []
        return [
            f"Only {self.round_trips} draws came down the ladder from the hottest rung (lowest "
            f"swap rate {self.swap_rates.min():.0%}), too few to weigh the modes. Use more rungs "
            "or take more draws."
        ]
