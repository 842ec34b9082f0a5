"""Reads the ways in which users name terms: formulas, models and lists of labels."""

from regformula.errors import ArgumentError, ModelError, listing, suggestion
from regformula.formulas.deparse import deparse
from regformula.formulas.syntax import Name
from regformula.formulas.terms import Formula, Term, edit_formula, term_label
from regformula.models.model import Model


def read_terms(base: Formula, value: object, argument: str) -> Formula:
    """Read terms beside a model's formula, for which a dot stands."""
    if isinstance(value, Model):
        return value.design.formula
    if isinstance(value, list | tuple | set) and all(isinstance(item, str) for item in value):
        # A bare column name needs no backticks here.
        quoted = (
            label if (label := deparse(Name(item))) in base.variables else item for item in value
        )
        return edit_formula(base, " + ".join(quoted) or "1")
    if isinstance(value, str):
        return edit_formula(base, value).simplified()
    raise ArgumentError(
        f"`{argument}` takes a formula such as '~ x + z', a model, or a list of term labels, "
        f"not {type(value).__name__}."
    )


def terms_within(wanted: Formula, formula: Formula, argument: str) -> tuple[Term, ...]:
    """Check that a formula has every wanted term."""
    present = set(map(frozenset, formula.terms))
    for term in wanted.terms:
        if frozenset(term) not in present:
            label = term_label(term)
            raise ModelError(
                f"`{argument}` has the term {label!r}, which the model lacks."
                f"{suggestion(label, formula.labels)} "
                f"Its terms are {listing(formula.labels, 10) or 'none'}."
            )
    return wanted.terms
