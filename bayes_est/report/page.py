"""The report: one HTML page that needs no network."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import jinja2
from markupsafe import Markup

from bayes_est.errors import BayesEstError
from bayes_est.figures.canvas import DOTS, picture, quiet
from bayes_est.figures.evidence import Evidence
from bayes_est.report import chain_sections, check_sections, estimate_sections, model_sections
from bayes_est.report.parts import Section
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.atomic import check_writable, replacing
from bayes_est.runtime.paths import expand_home
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.text.characters import visible
from bayes_est.text.summaries import Fact


@dataclass(frozen=True)
class Heading:
    """A place on the page. `make` returns None where the section does not apply to the model."""

    anchor: str
    title: str
    make: Callable[[Evidence], Section | None]


HEADINGS = (
    Heading("estimates", "Estimates", estimate_sections.estimates),
    Heading("effects", "Fitted effects", estimate_sections.effects),
    Heading("forest", "Forest plot", estimate_sections.forest),
    Heading("differences", "Where LMS and MLE differ", estimate_sections.differences),
    Heading("groups", "Group effects", estimate_sections.groups),
    Heading("prior_posterior", "Prior against posterior", estimate_sections.prior_posterior),
    Heading("rank", "Ranks", chain_sections.rank),
    Heading("trace", "Traces", chain_sections.trace),
    Heading("energy", "Energy", chain_sections.energy),
    Heading("predictive", "Predictive checks", check_sections.predictive),
    Heading("loo", "Leave-one-out", check_sections.loo),
    Heading("r_squared", "R²", check_sections.r_squared),
    Heading("shares", "Variance between groups", check_sections.shares),
    Heading("sensitivity", "Prior sensitivity", check_sections.sensitivity),
    Heading("model", "The model", model_sections.model),
    Heading("record", "Data, seed and versions", model_sections.record),
)


def write_report(fit: FitRecord, path: str | PathLike[str]) -> Path:
    """Write a fit's report. A section that the fit cannot have is listed, with the reason.

    Examples
    --------
    >>> import tempfile
    >>> import bayes_est as be
    >>> fit = be.fit("body_mass_g ~ sex", be.penguins(), seed=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     "can be trusted" in write_report(fit, f"{folder}/report.html").read_text("utf-8")
    True
    """
    check_writable(path)
    with one_blas_thread(), quiet():
        page = _render(Evidence(fit))
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
    return Path(expand_home(path))


def _render(evidence: Evidence) -> str:
    sections = []
    titles_by_reason: dict[str, list[str]] = {}
    for heading in HEADINGS:
        try:
            if (section := heading.make(evidence)) is not None:
                sections.append((heading, section))
        except BayesEstError as error:
            titles_by_reason.setdefault(str(error), []).append(heading.title)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bayes_est.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_harmless,
        trim_blocks=True,
    )
    doubts = [heading for heading, section in sections if section.doubtful]
    return environment.get_template("report.html").render(
        opening=model_sections.opening(evidence.fit),
        sections=sections,
        doubts=doubts,
        dots=DOTS,
        left_out=[Fact(", ".join(titles), (why,)) for why, titles in titles_by_reason.items()],
        picture=lambda panel, shape: Markup(picture(panel, shape)),
    )


def _harmless(value: object) -> object:
    """Escaping stops markup; this stops the characters that would reorder the text around them."""
    return value if isinstance(value, Markup) else visible(value)
