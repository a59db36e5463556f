import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import sparsebench as sb
from sparsebench.datasets import sources, table_values

BODY = "1.5,-2,30\n4,0.25,6\n7,8,1250.5\n-1,3,2\n"
CLEAN = "a,b,y\n" + BODY
VALUES = [[1.5, -2, 30], [4, 0.25, 6], [7, 8, 1250.5], [-1, 3, 2]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module", params=["by cell", "compiled"])
def read(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("tables")

    def read_text(content, name="t.csv", has_target=True, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        data = sources.read_file(sources.Request(folder / name, has_target), **options)
        return (np.column_stack([data.A, data.y]) if has_target else data.A).tolist()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            table_values, "_COMPILED_FROM_CELLS", 0 if request.param == "compiled" else 999
        )
        yield read_text


def numbered(header, first=1):
    rows = [f"{i},{line}" for i, line in enumerate(BODY.splitlines(), first)]
    return "\n".join([header, *rows])


FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   "),
    "comma and space": CLEAN.replace(",", ", "),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and spaces": GERMAN.replace(";", " "),
    "decimal commas, no header": GERMAN[6:],
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "thousands": GERMAN.replace("1250,5", "1.250,5"),
    "thousands by space": GERMAN.replace("1250,5", "1\u202f250,5"),
    "quoted thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": GERMAN.replace("a", "Größe").encode("cp1252"),
    "compressed": gzip.compress(CLEAN.encode(), mtime=0),
    "title": "Survey of 3 March, 2021\n\n" + CLEAN,
    "title padded by a spreadsheet": "Survey 7,,\n,,\n" + CLEAN,
    "title over spaces": "Run 3 results\n" + CLEAN.replace(",", " "),
    "title, no header": "Survey\n" + BODY,
    "units row": "a,b,y\nmm,kg,s\n" + BODY,
    "header over two lines": '"a\n(mm)",b,y\n' + BODY,
    "separator hint": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "comments": "# a b y\n" + BODY.replace(",", " ") + "# the end\n",
    "row count": "4\n" + BODY,
    "pandas index": numbered(",a,b,y", 0),
    "pandas default header": numbered(",0,1,2", 0),
    "R row names": re.sub(r"(?m)^(\d),", r'"\1",', numbered("a,b,y")),
    "pandas index after concat": numbered(",a,b,y").replace("\n3,", "\n1,"),
    "row numbers with gaps": numbered("Nr,a,b,y").replace("\n4,", "\n9,"),
    "rows labelled with a hash": numbered("id,a,b,y").replace("\n2,", "\n#2,"),
    "an id at the end": "a,b,y,sample_id\n"
    + "".join(f"{row},{i}\n" for i, row in enumerate(BODY.split(), 101)),
    "id": numbered("ID,a,b,y", 101),
    "Nr.": numbered("Nr.,a,b,y"),
    "hash": numbered("#,a,b,y"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("has_target", [True, False])
def test_forms_of_one_table(read, form, has_target):
    assert read(FORMS[form], has_target=has_target) == VALUES


def test_columns_by_name_or_position(read):
    table = "note,Größe,no,b\nfirst,1,2,3\nsecond,4,5,6\n"
    assert read(table, target="no", columns=["B", " größe"]) == [[3, 1, 2], [6, 4, 5]]
    assert read(table, columns=[2, 3]) == [[1, 2, 3], [4, 5, 6]]
    assert read(table.encode("cp1252"), has_target=False, columns=["Größe", 4]) == [[1, 3], [4, 6]]
    assert read(CLEAN, target="A")[0] == [-2, 30, 1.5]


def test_a_variable_that_counts_is_kept(read):
    assert read(numbered("t,a,b,y"))[1] == [2, 4, 0.25, 6]
    assert read("1,5\n2,6\n3,9\n4,1\n")[3] == [4, 1]
    assert read(numbered("").strip(), columns=[1, 2])[1] == [2, 4, 6]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("0.25", ""), {}, r"row 3, column 2 \(b\): the value is missing"),
        (CLEAN.replace("0.25", "NaN"), {}, r"row 3, column 2 \(b\)"),
        (CLEAN.replace("0.25", "1e999"), {}, r"row 3, column 2 \(b\)"),
        (CLEAN.replace("\n4,", "\n#N/A,"), {}, r"row 3, column 1 \(a\)"),
        (CLEAN.replace("-2", "x"), {}, r"row 2, column 2 \(b\): 'x'"),
        (CLEAN.replace("1.5,-2,30", "NA,NA,NA"), {}, "row 2, column 1"),
        (BODY.replace("-2", "x"), {}, "row 1, column 2"),
        (BODY.replace("1.5", "x"), {}, "row 1, column 1"),
        (BODY.replace("-2", ""), {}, "row 1, column 2"),
        (BODY.replace(",30", ""), {}, "row 1, column 3"),
        (CLEAN.replace(",6", ",6,9"), {}, "row 3, column 4"),
        (CLEAN.replace(",0.25", "").replace(",", " "), {}, "row 3"),
        (CLEAN + "Total,9,9\n", {}, "row 6, column 1"),
        (GERMAN.replace("0,25", "0.25"), {}, "row 3, column 2.*decimal mark"),
        ("a;y\n1.234;5\n2;6\n", {}, "decimals or thousands"),
        ("a\ty\n1,234\t5\n2\t6\n", {}, "decimals or thousands"),
        (numbered("").strip(), {}, "like a row number"),
        (numbered("patient,a,b,y"), {}, "like a row number"),
        ("0,1\n0.5,2.5\n1.5,3.5\n", {}, "header or data"),
        ("0,1,2\n5.1,3.2,1\n2.2,8.3,0\n", {}, "header or data"),
        ("2019,2020,2021\n5.1,3.2,1.5\n", {}, "header or data"),
        ("x;y\n1,5;2\n#¡DIV/0!;3\n4;5\n", {}, "row 3, column 1"),
        (CLEAN.replace("1.5,-2,30", "#VALUE!,#VALUE!,#VALUE!"), {}, "row 2, column 1"),
        (CLEAN.replace("1.5,-2,30", "<LOD,$1.50,10%"), {}, "row 2, column 1"),
        (CLEAN, {"header": False}, "row 1, column 1"),
        ("x,y\n1,234.5,2\n2,345.1,3\n", {}, "2 names"),
        ("subject_id,a,y\n1,2,3\n1,4,5\n", {}, "`columns:`"),
        ("y,a,b\n" + BODY, {"columns": ["a", "b"]}, "`target:`"),
        (CLEAN, {"target": "yy"}, "did you mean 'y'"),
        ("a,a,y\n" + BODY, {"target": "a"}, "2 columns are named"),
        ("a,b,y\n", {}, "no numbers"),
        ("", {}, "no data"),
        (b"\x00\x01\x02\x81\x8d" * 9, {}, "not a text file"),
        (CLEAN, {"features": 3}, "does not apply"),
    ],
)
def test_errors_name_their_cause(read, content, options, message):
    with pytest.raises(sb.InputError, match=rf"t\.csv.*{message}"):
        read(content, **options)


def test_options_settle_what_is_ambiguous(read):
    assert read("a;y\n1.234;5\n", decimal=".") == [[1.234, 5]]
    assert read("a;y\n1.234;5\n", decimal=",") == [[1234, 5]]
    assert read("0,1\n0.5,2.5\n", header=True) == [[0.5, 2.5]]
    assert read("0,1\n0.5,2.5\n", header=False) == [[0, 1], [0.5, 2.5]]


@given(
    st.integers(0, 2**32), st.integers(1, 6), st.integers(2, 5), st.sampled_from([",", ";", "\t", " ", ", "]),
    st.booleans(), st.booleans(), st.sampled_from(["{!r}", "{:.2f}", "{:.4e}"]),
)  # fmt: skip
def test_any_table_comes_back(read, seed, n, p, delimiter, commas, header, style):
    cells = [
        [style.format(v) for v in row]
        for row in (100 * np.random.default_rng(seed).standard_normal((n, p))).tolist()
    ]
    mark = "," if commas and "," not in delimiter else "."
    rows = [[f"v{j}" for j in range(p)]] * header + [
        [cell.replace(".", mark) for cell in row] for row in cells
    ]
    assert read("\n".join(map(delimiter.join, rows))) == [
        [float(cell) for cell in row] for row in cells
    ]


def test_a_file_is_told_by_its_content(read):
    assert read("1 1:2 2:3\n", "data.txt") == [[2, 3, 1]]
    assert read("2 3 1\n", "data.txt") == [[2, 3, 1]]


def test_npz(tmp_path):
    def read_npz(**arrays):
        np.savez(tmp_path / "d.npz", **arrays)
        return sources.checked(sources.read_file(sources.Request(tmp_path / "d.npz", True)), True)

    assert read_npz(X=np.eye(2, dtype=int), Y=[[1], [2]]).y.tolist() == [1, 2]
    A = sparse.csr_matrix(np.eye(2))
    parts = {
        "data": A.data,
        "indices": A.indices,
        "indptr": A.indptr,
        "shape": A.shape,
        "format": "csr",
    }
    assert sparse.issparse(read_npz(**parts, y=[1, 2]).A)
    with pytest.raises(sb.InputError, match="pickles"):
        read_npz(A=np.array([[{}]], dtype=object), y=[1])
    with pytest.raises(sb.InputError, match="holds first, second"):
        read_npz(first=np.eye(2), second=[1, 2])
