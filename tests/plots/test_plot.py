import itertools

import numpy as np
import pytest
from matplotlib import pyplot

import regformula as rf
from tests.support import synthetic


def test_the_diagnostic_panels_show_the_model_s_values(cars):
    fit = rf.lm("mpg ~ wt + hp", cars)
    first, _, _, fourth = rf.plot(fit).axes
    np.testing.assert_allclose(
        first.collections[0].get_offsets().T, [rf.fitted(fit), rf.residuals(fit)]
    )
    np.testing.assert_allclose(
        fourth.collections[0].get_offsets().T, [rf.hatvalues(fit), rf.rstandard(fit)]
    )
    assert {text.get_text() for text in fourth.texts} == set(
        rf.cooks_distance(fit).nlargest(3).index
    )


def test_paths_show_the_criterion(cars):
    best = rf.step(rf.lm("mpg ~ .", cars), trace=0)
    for figure in (rf.plot(best.anova), rf.plot(best, "path"), rf.plot(rf.select("mpg ~ .", cars))):
        np.testing.assert_allclose(figure.axes[0].lines[0].get_xdata(), best.anova["AIC"])


def test_size_shows_the_criterion_and_the_validation_error():
    result = rf.best_subsets(
        "event ~ x0 + x1 + a", synthetic(), family="binomial", validation=rf.kfold(3)
    )
    for axes, column in zip(rf.plot(result, "size").axes, ("aic", "cv_deviance"), strict=True):
        np.testing.assert_allclose(axes.lines[0].get_ydata(), result.to_frame()[column])


@pytest.mark.parametrize(
    "make",
    [
        rf.select,
        lambda fit: rf.best_subsets(fit, max_terms=2),
        lambda fit: rf.stability(rf.select(fit), n_boot=3),
    ],
)
def test_forty_long_names_neither_overlap_nor_leave_the_figure(make):
    data = synthetic(n=200, p=40, noise=9).filter(regex="x|y")
    data.columns = [
        f"{name}_in_$_per_household_after_tax_and_transfers_{name}" * (1 + (name == "x1"))
        if name != "y"
        else name
        for name in data
    ]
    figure = rf.plot(make(rf.lm("y ~ .", data)))
    figure.canvas.draw()
    boxes = [label.get_window_extent() for label in figure.axes[0].get_yticklabels()]
    assert len(boxes) > 20
    assert all(box.x0 >= 0 for box in boxes)
    assert not any(a.overlaps(b) for a, b in itertools.pairwise(boxes))


def test_a_plot_is_in_the_response_s_own_units(cars):
    result = rf.select("mpg ~ wt + hp + drat", cars.assign(mpg=cars.mpg * 1e120), criterion="press")
    drawn = rf.plot(result).axes[0].lines[0].get_xdata()
    assert list(drawn) == pytest.approx([rf.PRESS(fit) for fit in result.models])


def test_panels_are_numbered_as_in_r(cars):
    fit = rf.lm("mpg ~ wt + hp", cars)
    leverage, cooks = rf.plot(fit, which=[5, 4]).axes
    assert leverage.get_title() == "Residuals vs Leverage"
    np.testing.assert_allclose(cooks.collections[0].get_offsets()[:, 1], rf.cooks_distance(fit))
    assert [axes.get_title() for axes in rf.plot(fit, 2).axes] == ["Q-Q Residuals"]


def test_given_axes_are_drawn_on_and_their_figure_is_left_alone(cars):
    best = rf.step(rf.lm("mpg ~ wt + hp + drat", cars), trace=0)
    figure, grid = pyplot.subplots(3, 2)
    assert rf.plot(best, which=1, ax=grid[0, 0]) is figure
    rf.plot(best, "coefficients", ax=grid[0, 1])
    rf.plot(best, "terms", ax=grid[1])
    rf.plot(best, "path", ax=grid[2, 0])
    rf.plot(rf.best_subsets(best), ax=grid[2, 1])
    assert all(axes.has_data() for axes in grid.flat)
    assert not figure.get_suptitle() and pyplot.get_fignums() == [figure.number]
    with pytest.raises(rf.ArgumentError, match="has 4 panels, and `ax` has 1"):
        rf.plot(best, ax=grid[0, 0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"which": 7}, r"6 \(Cook's distance vs Leverage\), not 7"),
        ({"which": []}, "is empty"),
        ({"kind": "terms", "which": "wtt"}, "Did you mean 'wt'"),
        ({"vcov": "HC3"}, "`vcov` is for a model's 'coefficients' and 'terms'"),
        ({"kind": "path"}, "'diagnostics'"),
        ({"ax": "left"}, "takes matplotlib axes"),
    ],
)
def test_bad_arguments_are_refused_and_leave_no_figure(cars, options, message):
    with pytest.raises(rf.ArgumentError, match=message):
        rf.plot(rf.lm("mpg ~ wt", cars), **options)
    assert not pyplot.get_fignums()


def test_tiles_tell_large_criteria_apart_and_name_their_scale():
    result = rf.best_subsets("y ~ x0 + x1 + x2", synthetic(n=3000).assign(y=lambda d: d.y * 1e9))
    (axes,) = rf.plot(result).axes
    ticks = [float(label.get_text()) for label in axes.get_xticklabels()]
    assert ticks == pytest.approx(sorted(result.to_frame()["aic"]), abs=0.006)
    assert "step()'s scale" in axes.get_xlabel()


def test_a_term_may_be_named_as_it_was_typed(cars):
    (axes,) = rf.plot(rf.lm("mpg ~ wt + ns(hp,2)", cars), "terms", which="ns(hp,2)").axes
    assert axes.get_xlabel() == "hp"
