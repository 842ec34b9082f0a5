"""An MkDocs hook that runs each vignette, and makes a page of its text, code, output and plots."""

import contextlib
import io
import re
import warnings
from pathlib import Path

import matplotlib
from matplotlib import pyplot
from mkdocs.structure.files import File

VIGNETTES = Path(__file__).parents[1] / "vignettes"


def _run(code, names):
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        warnings.catch_warnings(record=True) as caught,
    ):
        exec(code, names)
    said = [f"{each.category.__name__}: {each.message}" for each in caught]
    return "\n".join([*said, output.getvalue()]).strip("\n")


def on_files(files, config):
    matplotlib.use("agg")
    for path in sorted(VIGNETTES.glob("*.py")):
        page, names = [], {"__name__": "vignette"}
        for cell in re.split(r"^# %%", path.read_text("utf-8"), flags=re.M)[1:]:
            kind, _, body = cell.partition("\n")
            if "[markdown]" in kind:
                page.append(re.sub(r"^# ?", "", body, flags=re.M))
                continue
            page.append(f"```python\n{body.strip()}\n```")
            if output := _run(body, names):
                page.append(f"```text\n{output}\n```")
            for number in pyplot.get_fignums():
                name, picture = f"{path.stem}-{len(page)}.png", io.BytesIO()
                pyplot.figure(number).savefig(picture, dpi=100)
                files.append(
                    File.generated(config, f"vignettes/{name}", content=picture.getvalue())
                )
                page.append(f"![The figure that the code above draws]({name})")
            pyplot.close("all")
        files.append(File.generated(config, f"vignettes/{path.stem}.md", content="\n\n".join(page)))
    return files
