"""A saved model of each kind, between them using all that a formula can learn.

`python -m tests.storage.samples FOLDER` writes them, with their predictions. A folder that a
release has written is never written again: every later release must read it.
"""

import json
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from formulaic.utils.stateful_transforms import stateful_transform

import regformula as rf
from regformula.models.covariance import with_vcov


def halved(x):
    return x / 2


@stateful_transform
def by_mean(x, _state=None):
    _state.setdefault("mean", float(np.mean(x)))
    return x / _state["mean"]


@stateful_transform
def by_group(g, x, _state=None):
    _state.setdefault("means", x.groupby(g).mean())
    _state.setdefault("known", {"levels": set(g), "count": np.int32(len(g))})
    return g.map(_state["means"]).where(g.isin(_state["known"]["levels"]))


@stateful_transform
def capped(x, _state=None):
    _state.setdefault("ends", frozendict(low=-np.inf, high=float(np.quantile(x, 0.8))))
    _state.setdefault("sides", frozenset(["high"]))
    return np.clip(x, *_state["ends"].values()) * len(_state["sides"])


def largest(x):
    return x.max()


ENV = {f.__name__: f for f in (halved, by_mean, by_group, capped, largest)}


def table(n):
    """Synthetic rows from arithmetic alone, which no library's release can change."""
    i = np.arange(n)
    x, z, u = np.sin(1.7 * i), np.cos(0.9 * i), (i * 37 % 101) / 101
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "u": u,
            "k": i * 7 % 3,
            "g": np.array(["a", "b", "c", "é"])[(i * i + i // 3) % 4],
            "o": pd.Categorical.from_codes(i % 5 % 3, ["low", "mid", "high"], ordered=True),
            "flag": i % 11 < 4,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(i * 13 % 97, "D"),
            "at": pd.Timestamp("2020-03-01", tz="Europe/Paris")
            + (i * 29 % 83) * timedelta(hours=13),
            "w": 1 + i % 4 / 2,
            "y": x + z * z + 2 * np.sin(i * i / 3),
        }
    )


def fits():
    data, values = table(240), {**ENV, "knots": [-0.3, 0.4], "some": ["a", "c"]}
    bases = "poly(x, 2) + ns(z, knots = knots) + bs(u, 4) + I(day - min(day)) + at"
    others = "cr(x, df = 3, constraints = 'center') + halved(z) + by_mean(u) + center(w)"
    transforms = "cc(x, df = 3, constraints = 'center') + cs(z, df = 3, constraints = 'center')"
    transforms += " + standardize(u) + scale(w, ddof = 0) + bs(x * z, df = 3, lower_bound = -1)"
    summaries = (
        "I(u > quantile(u, 0.4)) + I(x / sd(x)):as.character(k) + I(k + 9007199254740993 > big)"
    )
    summaries += " + I(day - as.Date('2020-02-01') > median(day - min(day))) + I(o > 'low')"
    values["big"] = np.array([2**53 + 1])
    values |= {"d": {"step": 0.25}, "own": [[1, 0], [0, 2], [-1, -1]], "ids": [2**64 + 1, 2]}
    codings = "C(o, own) + C(g, Treatment('c')) + C(cut(z, 3), contr.diff) + scale(u, 1, 2)"
    codings += " + C(factor(k, levels = c(2, 0, 1)), contr.SAS) + I(k %in% ids):x"
    codings += " + capped(ifelse(u > 0.05, x, NA)) + I(z^2 > largest(u) * d$step)"
    codings += " + by_group(o, u):z + as.numeric(factor(flag, labels = c('p', 'q')))"
    return {
        "codings": rf.lm(f"y ~ {codings}", data, offset="w / mean(w)", env=values),
        "clustered": with_vcov(
            rf.coxph("Surv(u, u + exp(y), z < 0.5) ~ x + g + offset(u)", data, ties="breslow"),
            rf.clustered("day + k"),
        ),
        "lm": rf.lm(f"y ~ {bases} + o", data, weights="w", env=values),
        "aliased": rf.lm(f"y ~ 0 + flag + {others} + I(2 * z)", data, env=values),
        "transforms": rf.lm(f"y ~ {transforms} + {summaries} + by_group(g, u)", data, env=values),
        "aov": rf.aov("y ~ C(g, contr.sum) * relevel(factor(k), '2')", data),
        "glm": rf.glm(
            "ifelse(y > 0, 'yes', 'no') ~ scale(x) + cut(z, 3) + I(g %in% some)",
            data,
            rf.binomial("probit"),
            env=values,
        ),
        "quasi": rf.glm("exp(y) ~ x + offset(log(w))", data, rf.quasi("log", "mu^2")),
        "glm_nb": rf.glm_nb("round(exp(y)) ~ interaction(flag, k) + as.numeric(o)", data),
        "polr": rf.polr("cut(y, 4) ~ polym(x, z, degree = 2) + g", data, method="cloglog"),
        "multinom": rf.multinom("cut(y, 3) ~ x + o", data, contrasts={"o": "contr.helmert"}),
        "coxph": rf.coxph(
            "Surv(round(exp(y), 1), u < 0.8) ~ x * flag + strata(g)", data, weights="w"
        ),
        "selected": rf.step(rf.lm("y ~ x + I(z^2) + u + g", data), trace=0),
    }


def answers(model):
    """Give what a saved model has to give back, by name."""
    new, types = table(30).iloc[::3], model._prediction_types
    found = {"coef": model.coef, "vcov": rf.vcov(model), "aic": model.aic, "nobs": model.nobs}
    found["p"] = rf.tidy(model, vcov=rf.vcov(model))["p_value"]
    if "probs" in types:
        found["probs"] = model.predict(new, type="probs")
    else:
        found["mean"] = model.predict(new, type=types[1], interval="confidence", se_fit=True)
    if "survival" in types:
        found["survival"] = model.predict(new, type="survival", times=[0.5, 3])
    return {name: np.asarray(value, float) for name, value in found.items()}


if __name__ == "__main__":
    folder, expected = Path(sys.argv[1]), {}
    for name, fit in fits().items():
        fit.save(folder / f"{name}.json")
        numbers = {key: value.tolist() for key, value in answers(fit).items()}
        expected[name] = {"formula": fit.formula, "numbers": numbers}
    (folder / "expected.txt").write_text(json.dumps(expected), "utf-8")
