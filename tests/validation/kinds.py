"""A synthetic table with a response for every kind, and a way to fit each."""

import numpy as np

import regformula as rf
from tests.support import synthetic


def table(seed=1, n=90):
    data, rng = synthetic(seed, n=n), np.random.default_rng(seed)
    signal = data.x0.to_numpy() + 0.5 * data.x1.to_numpy()
    trials = rng.integers(1, 6, n)
    hits = rng.binomial(trials, 1 / (1 + np.exp(-signal)))
    return data.assign(
        y=signal + rng.normal(size=n),
        event=(signal + rng.logistic(size=n) > 0) * 1,
        hits=hits,
        misses=trials - hits,
        count=rng.poisson(np.exp(1 + 0.4 * signal) * rng.gamma(2, 0.5, n)),
        grade=np.digitize(signal + rng.logistic(size=n), [-0.8, 0.8]),
        time=np.ceil(20 * rng.exponential(np.exp(-0.6 * signal))),
        dead=(rng.random(n) < 0.75) * 1,
        freq=rng.integers(1, 4, n),
        family=rng.integers(0, n // 3, n),
    ).set_axis([f"r{i}" for i in rng.permutation(n)])


FITS = {
    "lm": lambda d: rf.lm("y ~ ns(x0, 3) + a + offset(0.3 * x1)", d, weights="w"),
    "logit": lambda d: rf.glm("event ~ x0 + x2 + a", d, "binomial"),
    "trials": lambda d: rf.glm(
        "cbind(hits, misses) ~ x0 + offset(x1 / 2)", d, rf.binomial("probit")
    ),
    "poisson": lambda d: rf.glm("count ~ x0 + x2 + offset(log(w))", d, "poisson"),
    "glm_nb": lambda d: rf.glm_nb("count ~ x0 + x2", d),
    "polr": lambda d: rf.polr("factor(grade) ~ x0 + x2", d),
    "multinom": lambda d: rf.multinom("factor(grade) ~ x0 + x2", d),
    "coxph": lambda d: rf.coxph("Surv(time, dead) ~ x0 + a + strata(x3 > 0)", d),
}


def predicted(model, data):
    """Predict on the scale of the column `predicted`."""
    is_mean = "response" in model._fit.kind.prediction_types
    return rf.predict(model, data, type="response" if is_mean else None)


def expanded(data):
    """Give a row to each observation that `freq` counts."""
    return data.iloc[np.repeat(np.arange(len(data)), data.freq)].assign(freq=1)
