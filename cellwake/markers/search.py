"""One search: thresholds, then the best combinations of each size."""

from collections.abc import Collection
from dataclasses import dataclass
from math import comb
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cellwake.errors import InputError, NotApplicable, name_some, warn
from cellwake.markers.classes import Classes, marker_order, require_markers
from cellwake.markers.cuts import Objective, Roc, best_threshold, merit
from cellwake.markers.numbering import MOST_NUMBERS, count_up_to, first_number, members_at, places_of
from cellwake.markers.scan import OVERHEAD_WORDS, Bits, scan
from cellwake.markers.settings import CombinationSettings

NEGATIVE_MARK = "(-)"
MOST_ROWS = 5_000_000
_WORDS_PER_MINUTE = 2e11


class Candidates(NamedTuple):
    names: list[str]
    """In marker order."""
    negative: frozenset[str]
    own_threshold: frozenset[str] = frozenset()
    """Those that an automatic threshold of the others would not suit."""

    @classmethod
    def of_table(cls, names: Collection[str], settings: CombinationSettings) -> Candidates:
        require_markers([*settings.forced, *settings.excluded, *settings.negative], names)
        return cls(marker_order({*names} - {*settings.excluded}), frozenset(settings.negative))

    def with_lower(self, classes: Classes) -> Candidates:
        """With those as negative whose AUC is below a half, beyond its 95% interval."""
        own = classes.only(self.names)
        curves = zip(self.names, map(Roc.of, own.cases, own.controls, strict=True), strict=True)
        lower = frozenset(name for name, roc in curves if roc.auc_figures()["auc_high"] < 0.5) - self.negative
        return Candidates(self.names, self.negative | lower, lower)

    @property
    def labels(self) -> list[str]:
        return [name + NEGATIVE_MARK * (name in self.negative) for name in self.names]


class Rule(NamedTuple):
    """A row is a case when `need` of the markers are positive."""

    names: list[str]
    thresholds: np.ndarray
    negative: np.ndarray
    need: int

    @property
    def label(self) -> str:
        return "+".join(
            name + NEGATIVE_MARK if is_low else name for name, is_low in zip(self.names, self.negative, strict=True)
        )

    def __str__(self) -> str:
        tests = zip(self.names, np.where(self.negative, "<", ">="), self.thresholds, strict=True)
        return f"at least {self.need} of: " + ", ".join(f"{name} {sign} {value:.6g}" for name, sign, value in tests)

    def calls(self, classes: Classes) -> tuple[int, int]:
        """TP and FP."""
        own = classes.only(self.names)
        tp, fp = (
            int((_positive(values, self.thresholds, self.negative).sum(axis=0) >= self.need).sum())
            for values in (own.cases, own.controls)
        )
        return tp, fp


class Found(NamedTuple):
    """Combinations of one size. Of equally good ones, the earlier comes first."""

    members: np.ndarray
    places: np.ndarray
    needs: np.ndarray
    tp: np.ndarray
    fp: np.ndarray
    merits: np.ndarray


@dataclass(frozen=True)
class Leaders:
    candidates: Candidates
    thresholds: np.ndarray
    sizes: tuple[int, int]
    """Cases and controls."""
    by_beta: bool
    by_size: dict[int, Found]
    """Only the sizes of which a combination meets the limits."""

    @property
    def best_size(self) -> int:
        if not self.by_size:
            raise NotApplicable("No combination meets both min_se and min_sp. Lower them.")
        return max(self.by_size, key=lambda size: self.by_size[size].merits.max())

    def best_rule(self, size: int) -> Rule:
        found = self.by_size[size]
        members, need = found.members[found.merits.argmax()], int(found.needs[found.merits.argmax()])
        names = [self.candidates.names[member] for member in members]
        return Rule(names, self.thresholds[members], np.array([n in self.candidates.negative for n in names]), need)

    def ranking(self) -> pd.DataFrame:
        """All that was kept, best first; of equals, the smaller and then the earlier."""
        names, (cases, controls) = self.candidates.names, self.sizes
        found = list(self.by_size.values())

        def joined(field: str) -> np.ndarray:
            return np.concatenate([np.empty(0, np.int64), *(getattr(part, field) for part in found)], axis=None)

        order = np.argsort(-joined("merits"), kind="stable")
        size = np.repeat(np.array(list(self.by_size), np.int64), [len(part.tp) for part in found])
        firsts = np.array([first_number(len(names), k) for k in range(max(self.by_size, default=0) + 1)])
        lists = pa.ListArray.from_arrays(
            np.append(0, size.cumsum()), pa.array(self.candidates.labels).take(joined("members"))
        )
        tp, fp, size = joined("tp")[order], joined("fp")[order], size[order]
        columns = {
            "markers": pd.array(pc.binary_join(lists, "+").take(order), pd.StringDtype("pyarrow", np.nan)),
            "number": pd.arrays.IntegerArray(firsts[size] + joined("places")[order], size == 1),
            "size": size,
            "min_positive": joined("needs")[order],
            "tp": tp,
            "fp": fp,
            "se": 100 * tp / cases,
            "sp": 100 * (controls - fp) / controls,
            "youden": merit(Objective.of(cases, controls), tp, fp),
        }
        ranking = pd.DataFrame(columns | ({"f_beta": joined("merits")[order]} if self.by_beta else {}), copy=False)
        ranking.attrs = {"thresholds": dict(zip(names, self.thresholds.tolist(), strict=True))}
        return ranking


def search(
    classes: Classes,
    candidates: Candidates,
    settings: CombinationSettings,
    top: int | None,
    thresholds: np.ndarray | None = None,
) -> Leaders:
    """The `top` best of each size, or all. Thresholds are as the settings say, unless they are given."""
    names = candidates.names
    if not names:
        raise NotApplicable("There is no candidate marker. Lower min_log2_fold_change or min_share, or exclude fewer.")
    if len(names) < (settings.size or 0):
        raise NotApplicable(
            f"{settings.size} markers are asked for, but there are only {name_some(names)}. Lower size."
        )
    classes, negative = classes.only(names), np.array([name in candidates.negative for name in names])
    if thresholds is None:
        thresholds = _find_thresholds(classes, negative, candidates.own_threshold, settings)
    # With the forced markers in front, the combinations that hold them all come first.
    n_forced, order = (
        len({*settings.forced}),
        np.argsort([name not in settings.forced for name in names], kind="stable"),
    )
    bits = Bits.of(*(_positive(values, thresholds, negative) for values in (classes.cases, classes.controls)))
    bits = bits._replace(words=bits.words[order])
    objective = Objective.of(*classes.sizes, settings.beta, classes.control_weight, settings.min_se, settings.min_sp)

    by_size = {}
    for size, count in _counts(len(names), settings).items():
        scans = {need: scan(bits, size, need, count, objective, top) for need in _needs(size, settings)}
        needs = np.repeat(list(scans), [len(rows) for rows in scans.values()])
        places, tp, fp = np.concatenate(list(scans.values())).T
        merits = merit(objective, tp, fp)
        if len(scans) > 1:  # each combination once, with its best number of positives
            best = np.lexsort((places, -merits))
            best = best[np.sort(np.unique(places[best], return_index=True)[1])][:top]
            places, needs, tp, fp, merits = (column[best] for column in (places, needs, tp, fp, merits))
        members = members_at(places, len(names), size)
        if n_forced:
            members = np.sort(order[members], axis=1)
            places = places_of(members, len(names))
        if len(places):
            by_size[size] = Found(members, places, needs, tp, fp, merits)
    return Leaders(candidates, thresholds, classes.sizes, settings.beta is not None, by_size)


def _find_thresholds(
    classes: Classes, negative: np.ndarray, own: Collection[str], settings: CombinationSettings
) -> np.ndarray:
    """One for each marker. A shared one is chosen on the markers that are not negative, if there are any."""

    def cut_of(markers: np.ndarray | slice | int, is_negative: bool) -> float:
        cases, controls, limits = classes.cases[markers], classes.controls[markers], settings
        if is_negative:
            return best_threshold(controls, cases, min_se=limits.threshold_min_sp, min_sp=limits.threshold_min_se)
        return best_threshold(cases, controls, min_se=limits.threshold_min_se, min_sp=limits.threshold_min_sp)

    if settings.threshold == "per_marker":
        return np.array([cut_of(marker, is_negative) for marker, is_negative in enumerate(negative)])
    if settings.threshold is not None:
        return np.full(len(negative), settings.threshold, np.float64)
    mixed = negative.any() and not negative.all()
    shared = cut_of(~negative if mixed else slice(None), bool(negative.all()))
    return np.array([cut_of(marker, True) if name in own else shared for marker, name in enumerate(classes.names)])


def refuse_too_large(
    n_markers: int, n_rows: int, settings: CombinationSettings, top: int | None, repeats: int = 1
) -> None:
    """Before any work. The estimate assumes that nothing can be skipped."""
    limit, most = ("size", settings.size) if settings.size else ("max_size", settings.max_size)
    if len({*settings.forced}) > most:
        raise InputError(f"{name_some(settings.forced, 20)} are forced, but {limit} is {most}. Raise it.")
    counts = _counts(n_markers, settings)
    total, largest = sum(counts.values()), max(counts, default=0)
    visits = sum(count * len(_needs(size, settings)) for size, count in counts.items())
    described = f"{n_markers:,} markers give {total:,} combinations of up to {largest}"
    too_long = visits * repeats > settings.max_minutes * _WORDS_PER_MINUTE / (n_rows / 64 + OVERHEAD_WORDS)
    if too_long or count_up_to(n_markers, largest) >= MOST_NUMBERS:
        again = f", {repeats:,} times over," if repeats > 1 else ""
        raise InputError(
            f"{described}. Trying them on {n_rows:,} rows{again} could take over {settings.max_minutes:g} minutes. "
            "Lower max_size, give fewer markers, or raise max_minutes."
        )
    if min(total, top or total) > MOST_ROWS:
        raise InputError(f"{described}, and a ranking holds {MOST_ROWS:,}. Keep the best, as with top=1000.")


def warn_if_cases_are_lower(classes: Classes, candidates: Candidates) -> None:
    """The direction is never guessed, so a swapped case class shows."""
    own = classes.only([name for name in candidates.names if name not in candidates.negative])
    cases, controls = (values[:, :: 1 + values.shape[1] // 1000] for values in (own.cases, own.controls))
    if Roc.of(cases, controls).auc_figures()["auc_high"] < 0.5:
        warn(
            "The cases have lower values than the controls, but a marker counts when it is high. "
            "Check which class is the case, or name the negative markers."
        )


def _positive(values: np.ndarray, thresholds: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """A missing value is never positive."""
    positive = values >= thresholds[:, None]
    positive[negative] = values[negative] < thresholds[negative, None]
    return positive


def _counts(n_markers: int, settings: CombinationSettings) -> dict[int, int]:
    n_forced = len({*settings.forced})
    sizes = range(max(n_forced, settings.size or 1), min(settings.size or settings.max_size, n_markers) + 1)
    return {size: comb(n_markers - n_forced, size - n_forced) for size in sizes}


def _needs(size: int, settings: CombinationSettings) -> list[int]:
    if settings.min_positive == "search":
        return list(range(1, size + 1))
    return [settings.min_positive if size > 1 else 1]
