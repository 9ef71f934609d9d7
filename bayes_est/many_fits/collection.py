"""The result of `fit_many`."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.diagnostics.findings import Diagnostics, Finding, error_messages
from bayes_est.many_fits.group_fit import Fitted
from bayes_est.printing.exports import records
from bayes_est.text.characters import visible
from bayes_est.text.summaries import counted
from bayes_est.text.terminal import paragraph

SHOWN_GROUPS = 5


@dataclass(frozen=True, repr=False, eq=False)
class FitMany:
    """One fit for each group of a table.

    Attributes
    ----------
    seed : int
        The seed that repeats every fit.
    unlabelled : int
        How many rows belong to no group, for a missing value in a ``by`` column.
    """

    labels: pd.Index
    outcomes: Sequence[Fitted | str]
    """For each label, its fit or else the reason that there is none."""
    seeds: Sequence[int]
    seed: int
    unlabelled: int
    interval: float

    def summary(self, group_effects: bool = False) -> pd.DataFrame:
        """Each group's `Fit.summary`, indexed by (group, parameter), with a last column ``ok``."""
        tables = {
            at: fit.summary.iloc[: None if group_effects else len(fit.summary) - fit.effects]
            for at, fit in self._fitted()
        }
        owners = np.repeat(list(tables), [len(table) for table in tables.values()])
        table, labels = pd.concat(tables.values()), self.labels[owners]
        levels = [*map(labels.get_level_values, range(labels.nlevels)), table.index]
        table = table.set_axis(pd.MultiIndex.from_arrays(levels))
        return table.assign(ok=self.groups["ok"].to_numpy()[owners])

    @property
    def groups(self) -> pd.DataFrame:
        """For every group: ``ok``, its fitted and ``dropped`` ``rows``, and its own ``seed``."""
        rows = [
            (False, 0, 0)
            if isinstance(fit, str)
            else (Diagnostics(fit.findings).ok, fit.rows, fit.dropped)
            for fit in self.outcomes
        ]
        return pd.DataFrame(rows, self.labels, ["ok", "rows", "dropped"]).assign(seed=self.seeds)

    @property
    def failures(self) -> pd.DataFrame:
        """The groups that could not be fitted, each with its ``reason``."""
        return self._reasons({at: x for at, x in enumerate(self.outcomes) if isinstance(x, str)})

    @property
    def untrusted(self) -> pd.DataFrame:
        """The groups that are in the summary but cannot be trusted, each with its ``reason``."""
        errors = {at: " ".join(error_messages(fit.findings)) for at, fit in self._fitted()}
        return self._reasons({at: reason for at, reason in errors.items() if reason})

    @property
    def findings(self) -> pd.DataFrame:
        """Every finding of every group, doubts about the model included."""
        found = [(at, finding) for at, fit in self._fitted() for finding in fit.findings]
        index = self.labels[[at for at, _ in found]]
        columns = [field.name for field in fields(Finding)]
        return pd.DataFrame([asdict(finding) for _, finding in found], index, columns)

    @property
    def ok(self) -> bool:
        """Whether every group was fitted, and can be trusted."""
        return bool(self.groups["ok"].all())

    @property
    def dropped(self) -> int:
        """How many rows were left out for a missing value, in ``by`` or within a fitted group."""
        return self.unlabelled + int(self.groups["dropped"].sum())

    @property
    def verdict(self) -> str:
        """How many groups are ok, and the first few that are not."""
        lines = [f"{self.groups['ok'].sum():,} of {len(self.labels):,} groups are ok."]
        for frame, what, name in (
            (self.failures, "could not be fitted", "failures"),
            (self.untrusted, "cannot be trusted", "untrusted"),
        ):
            if len(frame):
                lines.append(f"{len(frame):,} {what} (see .{name}):")
                reasons = frame["reason"].head(SHOWN_GROUPS)
                lines += [f"  {label!r}: {visible(why)}" for label, why in reasons.items()]
        return "\n".join(lines)

    def __repr__(self) -> str:
        from bayes_est.printing.frames import groups_text

        lines = self.verdict.splitlines()
        doubts = self.findings.query("severity != 'error'")["code"].value_counts()
        lines += [f"Findings of {code}: {n:,} (see .findings)." for code, n in doubts.items()]
        if self.dropped:
            unlabelled = f", of which {self.unlabelled:,} in no group" * bool(self.unlabelled)
            lines.append(f"Rows dropped for a missing value: {self.dropped:,}{unlabelled}.")
        fitted = [at for at, _ in self._fitted()]
        summary = self.summary()
        labels = self.labels[fitted[:SHOWN_GROUPS]].tolist()
        first = {str(label): summary.xs(label) for label in labels}
        names = [", ".join(self.labels.names), "parameter"]
        table = pd.concat(first, names=names)
        rest = f"{len(fitted) - len(first):,} more in .summary(). " * (len(fitted) > len(first))
        head = "\n".join(paragraph(line, hanging=4) for line in lines)
        return f"{head}\n\n{groups_text(table, self.interval)}\n\n{rest}Seed {self.seed}."

    def _fitted(self) -> Iterator[tuple[int, Fitted]]:
        return ((at, fit) for at, fit in enumerate(self.outcomes) if isinstance(fit, Fitted))

    def _reasons(self, reasons: dict[int, str]) -> pd.DataFrame:
        index = self.labels[list(reasons)]
        return pd.DataFrame({"reason": list(reasons.values())}, index, dtype=str)


def groups_verdict(fits: FitMany) -> str:
    """How many groups can be trusted, then each failure and each finding on a line of its own."""
    ok, dropped = fits.groups["ok"], counted(fits.dropped, "row")
    lines = [
        f"{ok.sum():,} of {len(ok):,} groups can be trusted; {dropped} dropped for a missing "
        f"value; seed {fits.seed}.",
        *(f"{str(group)!r} failed: {why}" for group, why in fits.failures["reason"].items()),
        *(
            f"{str(each.Index)!r}, {each.severity}: {each.message} {each.remedy}"
            for each in fits.findings.itertuples()
        ),
    ]
    return "\n".join(map(visible, lines))


def many_record(fits: FitMany, summary: pd.DataFrame) -> dict[str, Any]:
    """The same for many fits. The key ``group`` cannot clash, as a column's own name could."""
    return {
        "ok": fits.ok,
        "findings": records(fits.findings.rename_axis("group")),
        "failures": records(fits.failures.rename_axis("group")),
        "seed": fits.seed,
        "dropped": fits.dropped,
        "summary": records(summary.rename_axis(["group", "parameter"])),
    }
