"""Compare and choose regression models the way R users do."""

from regformula import datasets
from regformula.errors import (
    ArgumentError,
    DataError,
    DataWarning,
    FitWarning,
    FormulaError,
    FormulaWarning,
    LimitError,
    ModelError,
    RegformulaError,
    RegformulaWarning,
)
from regformula.inference.average import Average, average
from regformula.inference.selective import selective
from regformula.inference.stability import Stability, stability
from regformula.inference.validate import Validation, validate
from regformula.kinds.cox.kind import CoxModel, coxph
from regformula.kinds.glm.kind import glm
from regformula.kinds.linear.aov import aov
from regformula.kinds.linear.kind import lm
from regformula.kinds.multinomial import MultinomialModel, multinom
from regformula.kinds.negative_binomial.kind import NegativeBinomialModel, glm_nb
from regformula.kinds.ordinal import OrdinalModel, polr
from regformula.models.accessors import (
    coef,
    deviance,
    df_residual,
    fitted,
    formula,
    nobs,
    resid,
    residuals,
    sigma,
    summary,
    vcov,
)
from regformula.models.anova import anova, lrtest
from regformula.models.broom import augment, glance, tidy
from regformula.models.clusters import clustered
from regformula.models.coefficient_table import CoefficientTable, coefficient_table
from regformula.models.collinearity import vif
from regformula.models.diagnose import diagnose
from regformula.models.fitting import update
from regformula.models.hypothesis import linearHypothesis
from regformula.models.influence import (
    PRESS,
    cooks_distance,
    dfbetas,
    dffits,
    hatvalues,
    rstandard,
    rstudent,
)
from regformula.models.intervals import confint
from regformula.models.likelihood import AIC, BIC, AICc, extractAIC, logLik
from regformula.models.marginal import Anova
from regformula.models.model import Model
from regformula.models.model_matrix import model_matrix
from regformula.models.nested_wald import waldtest
from regformula.models.predict import predict
from regformula.models.robust import coeftest, vcovCL, vcovHC
from regformula.models.summary import Summary
from regformula.numerics.families import (
    Family,
    Gamma,
    binomial,
    gaussian,
    inverse_gaussian,
    negative_binomial,
    poisson,
    quasi,
    quasibinomial,
    quasipoisson,
)
from regformula.plots.plot import plot
from regformula.reading import read_model
from regformula.selection.compare import Comparison, compare
from regformula.selection.ranking import Ranking
from regformula.selection.select import best_subsets, select
from regformula.selection.selection import SearchInterrupted, Selection
from regformula.selection.single_terms import add1, drop1
from regformula.selection.step import step, stepAIC
from regformula.tables.table import Table
from regformula.validation.scheme import Scheme
from regformula.validation.schemes import bootstrap, folds, holdout, kfold

__version__ = "0.1.0"

__all__ = [
    "AIC",
    "BIC",
    "PRESS",
    "AICc",
    "Anova",
    "ArgumentError",
    "Average",
    "CoefficientTable",
    "Comparison",
    "CoxModel",
    "DataError",
    "DataWarning",
    "Family",
    "FitWarning",
    "FormulaError",
    "FormulaWarning",
    "Gamma",
    "LimitError",
    "Model",
    "ModelError",
    "MultinomialModel",
    "NegativeBinomialModel",
    "OrdinalModel",
    "Ranking",
    "RegformulaError",
    "RegformulaWarning",
    "Scheme",
    "SearchInterrupted",
    "Selection",
    "Stability",
    "Summary",
    "Table",
    "Validation",
    "add1",
    "anova",
    "aov",
    "augment",
    "average",
    "best_subsets",
    "binomial",
    "bootstrap",
    "clustered",
    "coef",
    "coefficient_table",
    "coeftest",
    "compare",
    "confint",
    "cooks_distance",
    "coxph",
    "datasets",
    "deviance",
    "df_residual",
    "dfbetas",
    "dffits",
    "diagnose",
    "drop1",
    "extractAIC",
    "fitted",
    "folds",
    "formula",
    "gaussian",
    "glance",
    "glm",
    "glm_nb",
    "hatvalues",
    "holdout",
    "inverse_gaussian",
    "kfold",
    "linearHypothesis",
    "lm",
    "logLik",
    "lrtest",
    "model_matrix",
    "multinom",
    "negative_binomial",
    "nobs",
    "plot",
    "poisson",
    "polr",
    "predict",
    "quasi",
    "quasibinomial",
    "quasipoisson",
    "read_model",
    "resid",
    "residuals",
    "rstandard",
    "rstudent",
    "select",
    "selective",
    "sigma",
    "stability",
    "step",
    "stepAIC",
    "summary",
    "tidy",
    "update",
    "validate",
    "vcov",
    "vcovCL",
    "vcovHC",
    "vif",
    "waldtest",
]
