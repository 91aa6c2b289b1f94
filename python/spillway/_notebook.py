"""What a notebook shows: progress, statistics and the trace page."""

import html
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ._child import Json, Progress


def preformatted(text: str) -> str:
    return f"<pre>{html.escape(text)}</pre>"


class Stats(Mapping[str, Json]):
    """The object of --stats-json. It prints as --stats does."""

    def __init__(self, figures: dict[str, Json], text: str) -> None:
        self._figures, self._text = figures, text

    def __getitem__(self, key: str) -> Json:
        return self._figures[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return preformatted(self._text)


class TracePage:
    """The page of "spillway trace --html", which needs no network."""

    def __init__(self, text: str) -> None:
        self.html = text

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:48em;border:0" srcdoc="{html.escape(self.html)}"></iframe>'


def in_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def describe(p: Progress) -> str:
    step = f"{p['Iteration']}/{p['Iterations']}  " if p["Iterations"] else f"step {p['Iteration']}  " if p["Iteration"] else ""
    memory = f"{p['DeviceBytes'] / 2**20:,.0f} of {p['BudgetBytes'] / 2**20:,.0f} MiB, up {p['BytesToDevice'] / 2**20:,.0f} MiB"
    return f"{step}{memory}  {p['Text'].rpartition('  # ')[2]}"


class ProgressBar:
    """A bar that appears with the first event of a call, and is cleared at its end."""

    def __init__(self) -> None:
        self._update: Callable[[str], object] | None = None

    def __call__(self, p: Progress | None) -> None:
        if p is None:
            if self._update is not None:
                self._update("")
            self._update = None
            return
        share = f' value="{p["Share"]:.4f}"' if p["Share"] else ""
        text = f"<progress{share}></progress> <code>{html.escape(describe(p))}</code>"
        if self._update is None:
            from IPython.display import HTML, display

            shown = display(HTML(text), display_id=True)
            self._update = lambda text: shown.update(HTML(text))
        else:
            self._update(text)
