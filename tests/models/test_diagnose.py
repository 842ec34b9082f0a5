import pytest

import regformula as rf
from regformula import datasets


def test_notes_name_the_terms_and_rows_at_fault(cars):
    cars.loc["Maserati Bora", "mpg"] = 60
    text = str(rf.diagnose(rf.lm("mpg ~ wt + hp + I(hp^2)", cars)))
    assert "Variance inflation is above 10 for 'hp', 'I(hp^2)'" in text
    assert "Row 'Maserati Bora' is an outlier" in text
    assert "Cook's distance is above 0.5 in 2 rows: 'Maserati Bora', 'Ford Pantera L'" in text


def test_a_glm_is_checked_for_overdispersion():
    fit = rf.glm("Days ~ Eth + Age", datasets.quine(), "poisson")
    table = rf.diagnose(fit)
    assert "quasipoisson" in str(table)
    expected = (rf.residuals(fit, type="pearson") ** 2).sum() / fit.df_residual
    assert table.loc["Dispersion", "statistic"] == pytest.approx(expected, rel=1e-4)


def test_inflation_is_refused_where_it_is_undefined(cars):
    with pytest.raises(rf.ModelError, match="aliased"):
        rf.vif(rf.lm("mpg ~ wt + I(2 * wt)", cars))
    with pytest.raises(rf.ModelError, match="two terms"):
        rf.vif(rf.lm("mpg ~ wt", cars))


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_table_holds_plain_numbers(family, cars):
    table = rf.diagnose(rf.glm("carb ~ wt + hp", cars, family)).to_frame()
    assert list(table.drop(columns="test").dtypes) == [float] * 3
