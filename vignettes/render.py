"""Run each vignette and write it, with its output and figures, as Markdown: python vignettes/render.py [FOLDER]"""

import contextlib
import io
import itertools
import re
import sys
import tempfile
import warnings
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).resolve().parent
NAMES = ["tour", "outliers", "ridge", "sparsity", "logistic", "experiment", "panel", "report"]


def run(code, namespace):
    """What the code prints, with its warnings. Files that it writes are thrown away."""
    output = io.StringIO()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(output):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            exec(code, namespace)
        for warning in caught:
            print(f"{warning.category.__name__}: {warning.message}")
    return output.getvalue().rstrip()


def render(name, folder):
    """Comments at the left margin are the prose, and the code between them runs in turn."""
    parts, namespace, figures = [f"<!-- Written by render.py from {name}.py. -->"], {}, itertools.count(1)
    lines = (HERE / f"{name}.py").read_text(encoding="utf-8").splitlines()
    for is_prose, group in itertools.groupby(lines, lambda line: line.startswith("#")):
        text = "\n".join(group).strip("\n")
        if is_prose or not text:
            parts.append(re.sub(r"(?m)^# ?", "", text))
            continue
        output = run(text, namespace)
        parts += [f"```python\n{text}\n```", f"```text\n{output}\n```" if output else ""]
        for figure in map(plt.figure, plt.get_fignums()):
            path = f"figures/{name}-{next(figures)}.png"
            figure.savefig(folder / path, dpi=90, metadata={"Software": None})
            parts.append(f"![The figure that this code draws]({path})")
        plt.close("all")
    (folder / f"{name}.md").write_text("\n\n".join(filter(None, parts)) + "\n", encoding="utf-8")


if __name__ == "__main__":
    plt.switch_backend("Agg")
    destination = Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else HERE
    (destination / "figures").mkdir(exist_ok=True)
    for vignette in NAMES:
        render(vignette, destination)
