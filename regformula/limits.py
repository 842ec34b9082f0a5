"""The largest jobs that regformula takes on. Past these it raises `LimitError` at once."""

FORMULA_CHARACTERS = 500_000
FORMULA_DEPTH = 100
TERMS = 100_000
DESIGN_COLUMNS = 10_000
# Rows times columns, where a whole design has to be in memory, as for all but linear models.
DESIGN_CELLS = 500_000_000
CLASSES = 1_000
# Rows times classes, for `multinom`.
PROBABILITIES = 50_000_000
# Coefficients of `glm_nb`, `polr`, `multinom` and `coxph`.
PARAMETERS = 5_000
# Each way of clustering doubles the sums to make.
CLUSTER_WAYS = 6
# Numbers made by one call in a formula, such as `seq` or `poly`, beyond one for each row.
FUNCTION_COLUMNS = 1_000

# Best subsets, in candidate models: m free terms make 2**m.
MODELS_BY_SIZE = 2**90
MODELS_OVERALL = 2**200
MODELS_ITERATED = 2**30
MODELS_LISTED = 2**20
MODELS_REFITTED = 2**14
MODELS_SELECTIVE = 2**15
# Columns of a tree past those limits, which `time_limit` allows. Its memory grows with their cube.
TREE_COLUMNS = 400
# Models times rows, for PRESS and validation error, which have no useful bound.
HELD_OUT_WORK = 2**34

# A saved model: its bytes, and its numbers, texts and lists.
SAVED_BYTES = 2**28
SAVED_VALUES = 2**23

# The sum of weights that count observations, for validation and `stability`.
OBSERVATIONS = 20_000_000
