"""Reads the arguments that name a criterion and set it up, such as `alpha`, `chat` and `k`."""

from regformula.design.design import Design
from regformula.errors import (
    ArgumentError,
    ModelError,
    listing,
    number_in,
    one_of,
    positive,
    probability,
    warn,
)
from regformula.models.covariance import VcovLike
from regformula.protocols.traits import Traits
from regformula.selection.criteria import (
    AdjustedR2,
    Aic,
    Aicc,
    Alpha,
    Bic,
    Cp,
    Criterion,
    CrossValidation,
    Ebic,
    Information,
    Press,
    Qaic,
    Qaicc,
)
from regformula.selection.p_rules import PRule, RobustPRule
from regformula.selection.wald_moves import vcov_for_search

CRITERIA: dict[str, type[Criterion]] = {
    each.name: each
    for each in (Aic, Aicc, Bic, Ebic, Qaic, Qaicc, Cp, AdjustedR2, Press, CrossValidation, PRule)
}
CHAT_NEEDS_QAIC = "`chat` is the dispersion of QAIC. Add criterion='qaic' or 'qaicc'."


def read_criterion(name: object, alpha: Alpha = 0.05, chat: object = None) -> Criterion:
    """Make the criterion that the user names."""
    pair = tuple(alpha) if isinstance(alpha, tuple | list) else (alpha, alpha)
    if len(pair) != 2:
        raise ArgumentError("`alpha` is one threshold, or the pair (enter, remove).")
    enter, remove = (probability("alpha", each) for each in pair)
    if enter > remove:
        raise ArgumentError(
            f"`alpha` to enter ({enter:g}) is above `alpha` to remove ({remove:g}), so a term "
            "could enter and leave for ever. Give (enter, remove) with enter <= remove."
        )
    chosen = CRITERIA[one_of("criterion", name, list(CRITERIA))]
    if chat is None:
        return PRule(enter=enter, remove=remove) if chosen is PRule else chosen()
    if not issubclass(chosen, Qaic):
        raise ArgumentError(CHAT_NEEDS_QAIC)
    if (dispersion := positive("chat", chat)) < 1:
        warn(f"`chat` is {dispersion:g}, and {chosen.title} takes none below 1, so it uses 1.")
    return chosen(given=max(dispersion, 1))


def read_information(name: object, chat: object, kind: Traits) -> Information:
    """Make a criterion that gives weights: by default AICc, or QAICc where that is called for."""
    if name is None:
        is_quasi = Qaicc.applies_to(kind) and (chat is not None or not kind.has_likelihood)
        name = Qaicc.name if is_quasi else Aicc.name
    names = [each.name for each in CRITERIA.values() if each.gives_weights]
    criterion = read_criterion(one_of("criterion", name, names), chat=chat)
    assert isinstance(criterion, Information)
    if not any(CRITERIA[each].applies_to(kind) for each in names):
        raise ModelError(
            f"Models have no weights for {kind.description}, which has no likelihood. "
            "Compare them by validation or by tests."
        )
    return criterion


def r_criterion(kind: Traits, k: object, scale: object) -> Criterion:
    """Read R's `k` and `scale`. With a known scale, AIC is Mallows' Cp."""
    penalty, variance = number_in("k", k, 0), number_in("scale", scale, 0)
    if variance and not kind.r_takes_scale:
        raise ArgumentError(
            f"`scale` is the known error variance of an lm. A {kind.function} takes none."
        )
    return Cp(penalty, variance) if variance else Aic(penalty)


def with_robust_tests(criterion: Criterion, vcov: VcovLike | None, design: Design) -> Criterion:
    """Read a search's `vcov`."""
    if vcov is None:
        return criterion
    if not isinstance(criterion, PRule):
        raise ArgumentError(
            f"`vcov` changes tests, and {criterion.title} makes none. Add criterion='p', or give "
            "`vcov` to summary() of the result."
        )
    return RobustPRule(
        enter=criterion.enter, remove=criterion.remove, vcov=vcov_for_search(vcov, design)
    )


def check_criterion(criterion: Criterion, kind: Traits, design: Design) -> None:
    """Refuse a criterion that does not suit a kind of model, or its rows."""
    if not criterion.applies_to(kind):
        usable = [name for name, each in CRITERIA.items() if each.applies_to(kind)]
        raise ModelError(
            f"{criterion.title} has no meaning for {kind.description}. "
            f"Choose `criterion` from {listing(usable, len(usable))}."
        )
    criterion.check(kind, design)
