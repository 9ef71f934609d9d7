"""A design straight from formulas and a table."""

from bayes_est.formulas.design import design_from, specify, wanted_by
from bayes_est.partitions.header import with_header
from bayes_est.tables.read import read_columns


def build_design(formulas, data, response="number", missing="drop", **options):
    specification = with_header(specify(formulas, response, **options), data)
    return design_from(specification, read_columns(data, wanted_by(specification)), missing)
