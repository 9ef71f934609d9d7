"""Consoles and redirected output that are not UTF-8, as on Windows."""

import io
import sys

import numpy as np
import pandas as pd
import pytest

import bayes_est as be
from bayes_est.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
TABLE = pd.DataFrame({"y": np.random.default_rng(0).normal(size=40), "city": ["Köln", "Łódź"] * 20})


def console(monkeypatch, encoding):
    monkeypatch.setattr(sys, "stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    return stream


@pytest.fixture(scope="module")
def results():
    fit = be.fit("y ~ city", TABLE, seed=1, draws=20)
    many = be.fit_many("y ~ 1", TABLE, "city", seed=1, workers=1)
    priors = dict.fromkeys(["Intercept", "*"], be.Prior("Normal", mu=0, sigma=1)) | {"sigma": 1}
    return [fit, fit.mle, fit.diagnostics, many, be.llms("y ~ city", TABLE, priors=priors)]


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "cp932", "latin-1", "ascii"])
def test_every_result_prints(results, monkeypatch, encoding):
    stream = console(monkeypatch, encoding)
    print(*results, sep="\n", flush=True)
    text = stream.buffer.getvalue().decode(encoding)
    header, rule, *rows = text[text.index("parameter  ") :].splitlines()[:5]
    assert rule == "-" * len(header) and "+- MCSE" in header
    assert rows[1].startswith("city[\\u0141") and len(rows[1]) > len(header) - 4


def test_a_fit_can_be_written_to_a_file_of_a_legacy_locale(results, monkeypatch):
    monkeypatch.setattr("locale.getpreferredencoding", lambda _: "cp1252")
    assert "Łódź" in (text := str(results[0]))
    assert b"+- MCSE" in text.replace("Łódź", "").encode("cp1252")


def test_csv_is_utf8_on_any_console(tmp_path, monkeypatch):
    TABLE.to_csv(path := tmp_path / "cities.csv")
    for options in (["y ~ city"], ["y ~ 1", "--by", "city"]):
        stream = console(monkeypatch, "cp1252")
        assert main(["fit", str(path), *options, "--seed=1", "--format=csv"]) == 0
        assert "Łódź" in stream.buffer.getvalue().decode("utf-8")


def test_diagnostics_print_as_sentences(results):
    diagnostics = results[2]
    first = diagnostics.findings[0]
    assert " ".join(str(diagnostics).split()).startswith(
        f"Not ok, with {len(diagnostics.findings)} findings. Error {first.code} {first.message}"
    )
