"""What a user's type checker makes of the public calls."""

import re
from pathlib import Path

from mypy import api

import regformula as rf

# By the type that they must have. `assert_type` takes `Any` for no other type.
TYPED = {
    "Model": """
        lm("y ~ x", d); glm("y ~ x", d, "binomial"); glm("y ~ x", d, binomial); update(fit)
        glm("y ~ x", d, Gamma("log")); step(fit); stepAIC(fit); select("y ~ .", d).best
        best_subsets(fit, criterion="bic").models[0]; compare(fit, fit).models[0]
        read_model("a.json"); step(fit, criterion="p", vcov="HC3")""",
    "OrdinalModel": """polr("y ~ x", d); step(ordinal); update(ordinal); select(ordinal).best""",
    "NegativeBinomialModel": """glm_nb("y ~ x", d, link="sqrt"); step(counts)""",
    "MultinomialModel": """multinom("y ~ x", d); best_subsets(nominal).best""",
    "CoxModel": """coxph("Surv(t, e) ~ x", d, ties="breslow", na_action="na.fail"); update(cox)""",
    "pd.Series[float]": """
        residuals(cox, "martingale"); coef(cox); fitted(counts)
        coef(fit); fit.coef; fitted(fit); residuals(fit); resid(fit, "pearson"); fit.residuals
        hatvalues(fit); rstandard(fit); rstudent(fit); cooks_distance(fit); dffits(fit)
        ordinal.zeta; coef(average(select(fit))); stability(fit).inclusion""",
    "pd.Series[Any]": """predict(fit); fit.predict(d, type="response"); anova(fit)["Df"]""",
    "pd.DataFrame": """
        step(fit).anova.to_frame(); coef(summary(fit)); vcov(fit); confint(fit); fitted(ordinal)
        predict(fit, d, interval="prediction"); predict(fit, se_fit=True); dfbetas(fit)
        predict(ordinal, type="probs"); residuals(fit, "partial"); model_matrix(fit); tidy(fit)
        model_matrix("~ x", d, contrasts={"x": "contr.sum"}); summary(fit).correlation
        coef(nominal); residuals(nominal); predict(cox, type="survival", times=[1, 2])
        glance(fit); augment(fit); average(select(fit)).predict(d, se_fit=True)""",
    "pd.Series[float] | pd.DataFrame": "vif(fit)",
    "float": """
        AIC(fit); BIC(fit); AICc(fit); extractAIC(fit).aic; deviance(fit); sigma(fit); PRESS(fit)
        summary(fit).r_squared; validate(fit, kfold()).rmse; fit.aic
        cox.concordance; counts.theta""",
    "int": "nobs(fit); df_residual(fit); logLik(fit).df",
    "str": "formula(fit); fit.to_html()",
    "Table": """
        AIC(fit, fit); anova(fit); Anova(fit); lrtest(fit); drop1(fit, test="F"); add1(fit, "~ x")
        Anova(fit, 3, test_statistic="Wald"); anova(fit, test="Rao"); drop1(fit, test="Rao")
        diagnose(fit); selective(fit); coeftest(fit, "HC1"); waldtest(fit, "x", vcov=vcovHC)
        linearHypothesis(fit, ["a = b"], vcov=clustered("g")); Anova(fit, vcov=vcovCL(fit, "g"))""",
    "CoefficientTable": """compare(fit).coefficient_table(); coefficient_table({"a": fit})""",
    "Ranking": "select(fit).ranking(4); compare([fit, fit]).ranking()",
    "Summary": """
        summary(fit); summary(aov("y ~ x", d), correlation=True); fit.summary(dispersion=2)
        summary(glm("y ~ x", d, quasi("log", "mu"), start=[1, 0], control=dict(maxit=50)))
        summary(glm("y ~ x", d, negative_binomial(2, "sqrt")), dispersion=1)""",
    "Scheme": "kfold(); holdout(); folds('g'); bootstrap()",
    "Family": "gaussian(); poisson(); inverse_gaussian(); quasibinomial(); quasipoisson()",
    "Figure": "plot(fit)",
}
REJECTED = """
    quasi("log", "mu^4"); glm("y ~ x", d, control={"maxiter": 5}); Anova(fit, test_statistic="t")
    coxph("y ~ x", d, ties="exact"); glm_nb("y ~ x", d, link="logit")
    lm("y ~ x", d, na_action="drop")
    model_matrix(fit, contrasts={}); summary(select(fit), correlation=True)
    summary(fit).r_sqared; fit.rsquared; fit.zeta; select(fit, criterion="bicc")
    select("y ~ .", d, method="bakward"); best_subsets(fit, criterion="p"); glm("y ~ x", d, "logit")
    step(fit, direction="up"); predict(fit, type="prob"); anova(fit, test="G"); binomial("logistic")
    polr("y ~ x", d, method="logit"); summary(d); select(fit, weights="w")
    vcovHC(fit, "HC5"); summary(fit, vcov="robust")"""
OPENING = """from typing import Any, assert_type
import pandas as pd
from matplotlib.figure import Figure
from regformula import *
d = datasets.mtcars()
fit, ordinal = lm("y ~ x", d), polr("y ~ x", d)
counts, nominal, cox = glm_nb("y ~ x", d), multinom("y ~ x", d), coxph("y ~ x", d)
"""


def calls(text):
    return [call.strip() for call in re.split("[;\n]", text.strip())]


def test_a_type_checker_knows_every_call(monkeypatch, tmp_path):
    accepted = [f"assert_type({c}, {type_})" for type_, text in TYPED.items() for c in calls(text)]
    # Under --strict, an ignore that silences nothing is itself an error.
    rejected = [f"{call}  # type: ignore" for call in calls(REJECTED)]
    monkeypatch.chdir(Path(__file__).parents[1])
    script = tmp_path / "analysis.py"
    script.write_text(OPENING + "\n".join(accepted + rejected))
    report, errors, status = api.run([str(script)])
    assert status == 0, report + errors


def test_no_public_function_goes_unchecked():
    functions = {name for name in rf.__all__ if type(getattr(rf, name)).__name__ == "function"}
    assert functions <= set(re.findall(r"\w+", " ".join(TYPED.values())))
