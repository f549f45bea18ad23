"""The summary table as text for a spreadsheet, a note or a paper."""

import io
import re
from os import PathLike

from volbayes.io.writing import atomic_path, write_table
from volbayes.mcmc.result import Result
from volbayes.text import printable

Destination = str | PathLike[str] | None

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def to_csv(result: Result, path: Destination = None) -> str:
    """Return `summary()` as CSV with every digit, and write it to `path` if one is given."""
    stream = io.StringIO()
    write_table(result.summary().rename_axis("parameter"), stream)
    text = stream.getvalue()
    # Excel needs the byte-order mark to read Chinese.
    return _written(text, path, "utf-8" if text.isascii() else "utf-8-sig")


def to_markdown(result: Result, path: Destination = None) -> str:
    """Return the summary as a Markdown table, and write it to `path` if one is given."""
    table = result.table()
    rows = [
        ["parameter", *table.columns],
        [":--", *["--:"] * table.shape[1]],
        *([_in_markdown(name), *cells] for name, *cells in table.itertuples()),
    ]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    if not result.converged:
        lines += ["", _in_markdown(result.verdict)]
    return _written("\n".join([*lines, ""]), path)


def to_latex(result: Result, path: Destination = None) -> str:
    """Return the summary as a LaTeX tabular, and write it to `path` if one is given."""
    table = result.table()
    header = " & ".join(map(_in_latex, ["parameter", *table.columns]))
    lines = [
        rf"\begin{{tabular}}{{l{'r' * table.shape[1]}}}",
        r"\hline",
        rf"{header} \\",
        r"\hline",
    ]
    for name, *cells in table.itertuples():
        text = _in_latex(name)
        # After a row's end, a bracket or a star would be read as its option.
        text = f"{{{text}}}" if text.lstrip().startswith(("[", "*")) else text
        lines.append(" & ".join([text, *map(_latex_number, cells)]) + r" \\")
    lines.append(r"\hline")
    if not result.converged:
        warning = "Not converged: do not rely on these estimates."
        lines.append(rf"\multicolumn{{{table.shape[1] + 1}}}{{l}}{{{warning}}} \\")
    return _written("\n".join([*lines, r"\end{tabular}", ""]), path)


def _in_markdown(text: str) -> str:
    """An underscore within a word, and brackets around a lag, are text as they stand."""
    special = r"[\\`*<>|~$&!@^{]|(?<![^\W_])_|_(?![^\W_])|(?<=])[(\[]|:(?=\S)|(?<=www)\."
    return re.sub(special, r"\\\g<0>", printable(text))


def _in_latex(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX))


def _latex_number(text: str) -> str:
    if text == "nan":
        return "--"
    text = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text).replace("inf", r"\infty")
    return f"${text}$"


def _written(text: str, path: Destination, encoding: str = "utf-8") -> str:
    if path is not None:
        with atomic_path(path) as temporary:
            temporary.write_bytes(text.encode(encoding, errors="backslashreplace"))
    return text
