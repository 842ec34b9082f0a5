"""A fitted Cox model, with the printed forms of R's survival package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from regformula.errors import counted
from regformula.kinds.cox.checks import proportional_hazards, transformed_times
from regformula.kinds.cox.estimates import CoxEstimates, has_sampling_weights
from regformula.kinds.cox.likelihood import PartialLikelihood, Ties, times_of
from regformula.kinds.likelihood.kind import LikelihoodFit
from regformula.kinds.likelihood.maximum import Maximizer
from regformula.kinds.panels import residual_panel
from regformula.kinds.printing import call_text, missingness_lines
from regformula.language.syntax import Constant
from regformula.models.collinearity import collinearity_check
from regformula.models.wald import wald_test
from regformula.numerics.arrays import Numbers
from regformula.numerics.concordance import Pairs, count_pairs
from regformula.numerics.distributions import chi_square_tail, critical_value
from regformula.numerics.newton import inverse_root
from regformula.protocols.kind import Columns
from regformula.protocols.nested_tests import F, Result
from regformula.protocols.views import Check, Panel
from regformula.tables.cells import Format
from regformula.tables.numbers import format_number, format_p_values, round_decimals
from regformula.tables.table import Part, Table, note_lines


class _ScoreTests(NamedTuple):
    plain: float
    robust: float


@dataclass(frozen=True, eq=False)
class CoxFit(LikelihoodFit):
    estimates: CoxEstimates
    ties: Ties
    likelihood: PartialLikelihood

    @property
    def n_observations(self) -> float:
        return self.estimates.n_rows

    def _basis(self) -> np.ndarray:
        """Give the columns on which the likelihood was maximised."""
        recipe, maximum = self.recipe, self.maximum
        maximizer = Maximizer(self.likelihood, self.frame, recipe.blocks, intercept=True)
        return maximizer.basis(maximum.span, maximum.columns).Z

    @property
    def _eta(self) -> Numbers:
        """Give predictors that rank each risk set as the linear predictors do."""
        return self.maximum.start.predictor + self.frame.offsets

    @cached_property
    def concordance(self) -> float:
        return self._pairs(by_both=False).concordance

    @cached_property
    def _concordance_and_error(self) -> tuple[float, float]:
        pairs = self._pairs(by_both=True)
        return pairs.concordance, pairs.standard_error

    def _pairs(self, *, by_both: bool) -> Pairs:
        likelihood = self.likelihood
        return count_pairs(likelihood.sets, likelihood.weights, self._eta, by_both=by_both)

    @cached_property
    def _score_tests(self) -> _ScoreTests:
        likelihood, Z = self.likelihood, self._basis()
        point = likelihood.at(self.frame.offsets)
        score = Z @ point.by_eta

        def statistic(variance: np.ndarray) -> float:
            return float(np.sum((score @ inverse_root(variance)) ** 2))

        if not has_sampling_weights(self.frame):
            return _ScoreTests(statistic(point.information(Z)), np.nan)
        scores = point.row_scores(Z)
        return _ScoreTests(statistic(point.information(Z)), statistic(scores @ scores.T))

    @cached_property
    def null_deviance(self) -> float:
        return -2 * float(self.likelihood.at(self.frame.offsets).log_likelihood)

    @property
    def _likelihood_ratio(self) -> float:
        return max(self.null_deviance - self.estimates.deviance, 0)

    def _tests(self) -> dict[str, float]:
        """Test all terms together, in three ways."""
        wald = wald_test(self, self.coefficient_places).statistic
        return {"log": self._likelihood_ratio, "wald": wald, "sc": self._score_tests.plain}

    def statistics(self) -> Mapping[str, float]:
        row: dict[str, float] = {"n": self.frame.n, "nevent": self.estimates.nobs}
        for name, value in self._tests().items():
            row |= {f"statistic_{name}": value, f"p_value_{name}": float(self._p(value))}
        value, error = self._concordance_and_error
        return row | {"concordance": value, "std_error_concordance": error}

    def residuals(self, type: str) -> Numbers:
        y = self.frame.y
        expected = self.likelihood.at(self._eta).expected / self.frame.prior_weights
        if type == "martingale":
            return y - expected
        squares = -2 * (y - expected + special.xlogy(y, expected))
        return np.sign(y - expected) * np.sqrt(np.maximum(squares, 0))

    def row_diagnostics(self) -> Mapping[str, np.ndarray]:
        return {"resid": self.residuals("martingale")}

    def problems(self) -> list[str]:
        starts, stops = times_of(self.frame)
        if np.isfinite(starts[0]) or not (count := int(np.count_nonzero(stops < 0))):
            return super().problems()
        return [
            f"The time in {self.recipe.formula.response_label} is negative in "
            f"{counted(count, 'row')}. Only the order of the times counts, so the fit stands if "
            "those are real. If they are slips or codes, leave them out with `subset`.",
            *super().problems(),
        ]

    def checks(self) -> Mapping[str, Check]:
        span, hazards = self.maximum.span, Check("Score test", np.nan)
        if len(span.kept) and self.maximum.sound:
            likelihood, Z = self.likelihood, self._basis()
            columns = np.linalg.inv(span.inverse).T
            terms = {
                term: columns[is_own]
                for term, own in zip(self.terms, self.recipe.ranges)
                if (is_own := np.isin(span.kept, own)).any()
            }
            g = transformed_times(times_of(self.frame), self.frame.y)
            hazards = proportional_hazards(likelihood.at(self._eta), Z, g, terms)
        return {"Proportional hazards": hazards, "Collinearity": collinearity_check(self)}

    def panels(self) -> list[Panel]:
        likelihood, eta = self.likelihood, self.linear_predictor
        events = likelihood.sets.events
        changes = likelihood.at(self._eta).schoenfeld_residuals(self.maximum.start.predictor[None])
        over_time = residual_panel(
            "Time",
            "Schoenfeld residuals of the predictor",
            times_of(self.frame)[1, events],
            changes[0],
        )
        by_type = [
            residual_panel(
                "Linear predictor", f"{name.title()} residuals", eta, self.residuals(name)
            )
            for name in self.kind.residual_types
        ]
        labels = self.row_labels[events].tolist()
        return [*by_type, over_time._replace(title="Proportional Hazards", labels=labels)]

    # As R lays it out.

    def _p(self, statistic: float) -> Numbers:
        return chi_square_tail(statistic, self.estimates.rank)

    def _table(self, *, printed: bool, starred: bool) -> Table:
        estimates = self.estimates
        values, errors = estimates.values, {"se(coef)": estimates.standard_errors}
        if estimates.robust is not None:
            errors = {"se(coef)": estimates.own_covariance.errors, "robust se": errors["se(coef)"]}
            errors["se(coef)"][np.isnan(values)] = np.nan
        if printed:
            # R shows 0 as the standard error of an aliased coefficient.
            errors = {name: np.where(np.isnan(values), 0, each) for name, each in errors.items()}
        _, _, (statistic, tests), (p_name, p_values) = estimates.test_columns().items()
        numbers = {"coef": values, "exp(coef)": np.exp(values), **errors}
        columns: Columns = {name: (Format.ESTIMATE, each) for name, each in numbers.items()}
        columns |= {statistic.removesuffix(" value"): tests, p_name if starred else "p": p_values}
        return Table(self.names, columns, digits=4, missing="NA", starred=starred)

    def coefficient_table(self) -> Table:
        return self._table(printed=False, starred=True)

    def _ratios(self) -> Table:
        values = self.estimates.values
        half = critical_value(0.95, self.estimates.covariance.df) * self.estimates.standard_errors
        logs = {"exp(coef)": values, "exp(-coef)": -values}
        logs |= {"lower .95": values - half, "upper .95": values + half}
        columns = {name: (Format.NUMBER, np.exp(each)) for name, each in logs.items()}
        return Table(self.names, columns, digits=4, missing="NA")

    def _call(self) -> str:
        ties = {} if self.ties == "efron" else {"ties": Constant(self.ties)}
        order = "formula data weights subset na.action ties offset contrasts"
        return call_text(self.design, order, **ties)

    def _counts(self, indent: str) -> list[Part]:
        line = f"{indent}n= {self.frame.n}, number of events= {self.estimates.nobs}"
        return [line, *missingness_lines(self.design, indent="   ")]

    def _null_model(self, notes: Sequence[str]) -> list[Part]:
        lost = missingness_lines(self.design, indent="")
        return [
            *(f"Call:  {self._call()}", "", "Null model"),
            f"  log likelihood= {format_number(self.estimates.log_likelihood)}",
            f"  n={self.frame.n} {lost[0]}" if lost else f"  n= {self.frame.n}",
            *note_lines(notes),
        ]

    def printed(self, notes: Sequence[str]) -> list[Part]:
        if not self.names:
            return self._null_model(notes)
        ratio = self._likelihood_ratio
        return [
            *("Call:", self._call(), ""),
            *(*self._table(printed=True, starred=False)._parts(), ""),
            f"Likelihood ratio test={_rounded(ratio, 2)}  on {self.estimates.rank} df, "
            f"p={format_p_values([self._p(ratio)], 4)[0]}",
            *self._counts(""),
            *note_lines(notes),
        ]

    def summarised(self, notes: Sequence[str]) -> list[Part]:
        if not self.names:
            return self._null_model(notes)

        def p_text(statistic: float) -> str:
            return f"p={format_p_values([self._p(statistic)], 1)[0]}"

        titles = ("Likelihood ratio test", "Wald test", "Score (logrank) test")
        tests = [
            f"{title:21}= {_rounded(value, 2)}  on {self.estimates.rank} df,   {p_text(value)}"
            for title, value in zip(titles, self._tests().values())
        ]
        covariance = self.estimates.covariance
        if covariance.sets_df:
            wald, rank = self._tests()["wald"], self.estimates.rank
            p = format_p_values([Result(F, wald, rank, covariance.df).p], 1)[0]
            df = f"{rank} and {covariance.df:g}"
            tests[1] = f"{'Wald test, as F':21}= {_rounded(wald / rank, 2)}  on {df} df,   p={p}"
        if covariance.name is not None:
            notes = [*notes, "The likelihood ratio and score tests do not use this covariance."]
        if self.estimates.robust is not None and covariance.name is None:
            robust = self._score_tests.robust
            tests[-1] += f",   Robust = {_rounded(robust, 2)}  {p_text(robust)}"
            tests += [
                "",
                "  (Note: the likelihood ratio and score tests assume independence of\n"
                "     observations within a cluster, the Wald and robust score tests do not).",
            ]
        else:
            tests.append("")
        value, error = (_rounded(each, 3) for each in self._concordance_and_error)
        return [
            *("Call:", self._call(), "", *self._counts("  "), ""),
            *(*self._table(printed=True, starred=True)._parts(), ""),
            *(*self._ratios()._parts(), ""),
            *(f"Concordance= {value}  (se = {error} )", *tests),
            *note_lines(notes),
        ]


def _rounded(value: float, decimals: int) -> str:
    return format_number(float(round_decimals(value, decimals)), 4, "NaN")
