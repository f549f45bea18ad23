"""The parts of a report, before they become a page. All their strings are plain text."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Size = Literal["wide", "half", "small"]


@dataclass(frozen=True)
class Table:
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    """A letter per column: `n` for a name, `r` a number, `s` a symbol and `t` a sentence."""


@dataclass(frozen=True)
class Charts:
    """Figures under one caption, each by what a screen reader should call it.

    Each is drawn only when it is written, so that one at a time is in memory.
    """

    caption: str
    figures: Mapping[str, Callable[[], Figure]]
    size: Size


@dataclass(frozen=True)
class Equations:
    lines: Sequence[str]


@dataclass(frozen=True)
class Caution:
    text: str


class Headline(NamedTuple):
    label: str
    value: str
    detail: str


Block = str | Table | Charts | Equations | Caution


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    finding: str = ""
    """What the section adds to the summary."""
    headlines: Sequence[Headline] = ()


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    alarms: Sequence[str]
    """Reasons not to rely on the report, which come before everything else."""
    sections: Sequence[Section]
    cautions: Sequence[str] = ()
