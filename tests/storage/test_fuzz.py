"""Any file gives a model or our error. An edited file is signed again, to get further."""

import json
import random
from pathlib import Path

import pytest

import regformula as rf
from regformula.storage.file import checksum
from tests.storage import samples

FILES = sorted(Path(__file__).parent.glob("version_*/*.json"))
ODD_VALUES = [
    None, True, False, 0.0, -1.0, 1.0, 2.5, 1e9, 1e300, "", "x", "NaN", "Infinity", "__import__",
    [], [[]], [None], [0.0], [1e18, 1e18], ["a", "a"], {}, {"type": "array"}, {"call": "eval"},
    {"type": "dict", "items": [[[], 1.0]]}, {"constant": []}, "poly", "matrix", "polr", "coxph",
]  # fmt: skip


def places(node):
    """Yield each container with each of its keys. Of long lists, only the first few."""
    keys = node if isinstance(node, dict) else range(min(len(node), 8))
    for key in keys:
        yield node, key
        is_numbers = isinstance(node[key], list) and all(type(x) is float for x in node[key])
        if is_numbers and node[key] and isinstance(node, dict):
            yield node[key], 0
        elif isinstance(node[key], dict | list) and not is_numbers:
            yield from places(node[key])


def edited(text, rng):
    document = json.loads(text, parse_int=float)
    spots = list(places(document["model"]))
    owner, key = rng.choice(spots)
    match rng.randrange(5):
        case 0:
            del owner[key]
        case 1:
            other, other_key = rng.choice(spots)
            owner[key] = json.loads(json.dumps(other[other_key]))
        case 2 if isinstance(owner[key], list):
            owner[key] = owner[key] * 2
        case _:
            owner[key] = rng.choice(ODD_VALUES)
    document["checksum"] = checksum(document["model"])
    return json.dumps(document).encode()


def outcome(content, path):
    path.write_bytes(content)
    try:
        model = rf.read_model(path, samples.ENV)
    except rf.RegformulaError:
        return None
    assert model.formula and str(model) and model.summary().to_html()
    return model


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_an_edited_file_gives_a_model_or_our_error(file, tmp_path):
    rng, text = random.Random(file.stem), file.read_bytes()
    models = [outcome(edited(text, rng), tmp_path / "edited.json") for _ in range(120)]
    assert 20 < models.count(None) < 120


def test_a_changed_byte_never_changes_the_model(tmp_path):
    rng, content = random.Random(0), FILES[0].read_bytes()
    expected = rf.read_model(FILES[0], samples.ENV).summary().to_frame()
    for _ in range(300):
        at = rng.randrange(len(content))
        changed = content[:at] + rng.randbytes(rng.randrange(2)) + content[at + 1 :]
        model = outcome(changed, tmp_path / "changed.json")
        assert model is None or model.summary().to_frame().equals(expected)


def test_values_that_numpy_and_pandas_cannot_take(tmp_path):
    halves = {"type": "array", "dtype": "float16", "shape": [0.0], "values": []}
    edits = [
        ("estimates", "nobs", 1e30),
        ("recipe", "columns", {"x": {"type": "index", "name": None, "values": halves}}),
    ]
    for part, key, value in edits:
        document = json.loads(FILES[0].read_bytes(), parse_int=float)
        document["model"][part][key] = value
        document["checksum"] = checksum(document["model"])
        assert outcome(json.dumps(document).encode(), tmp_path / "edited.json") is None


def test_a_short_file_cannot_claim_a_huge_model(tmp_path, cars):
    path = tmp_path / "model.json"
    rf.lm("mpg ~ factor(cyl) * factor(am)", cars).save(path)
    for names in ([str(i) for i in range(10**4)], [str(i) * 10**4 for i in range(90)]):
        document = json.loads(path.read_bytes(), parse_int=float)
        for variable in document["model"]["recipe"]["variables"]:
            variable["names"] = names
        document["checksum"] = checksum(document["model"])
        assert outcome(json.dumps(document).encode(), tmp_path / "huge.json") is None
