import gzip
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sparsebench as sb
from sparsebench.datasets import sources

BODY = "1.5,-2,30\n4,0.25,6\n7,8,1250.5\n-1,3,2\n"
CLEAN = "a,b,y\n" + BODY
VALUES = [[1.5, -2, 30], [4, 0.25, 6], [7, 8, 1250.5], [-1, 3, 2]]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")

    def load_text(content, name="t.csv", has_target=True, **options):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return sources.read_file(sources.Request(folder / name, has_target, has_target), **options)

    return load_text


@pytest.fixture(scope="module")
def read(load):
    def read_text(*arguments, **options):
        data = load(*arguments, **options)
        return (data.A if data.y is None else np.column_stack([data.A, data.y])).tolist()

    return read_text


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
    "a title one word short": "Scan results\n" + BODY.replace(",", " "),
    "row names that do not start at 1": numbered("rownames,a,b,y", 2001),
    "R row names between spaces": re.sub(r"(?m)^(\d),", r'"\1",', numbered("a,b,y")).replace(
        ",", " "
    ),
    "a closing line": CLEAN.replace(",", "\t") + ">>>>>End Spectral Data<<<<<\n",
    "a closing line of as many words": BODY.replace(",", " ") + ">>>>>End Spectral Data<<<<<\n",
    "closing notes": CLEAN + "\nSource: our survey, 2021\nAll rights reserved\n\x1a",
    "closing notes padded by a spreadsheet": CLEAN + ",,\nEnd of data,,\n",
    "units with a dash": "a,b,y\n-,mg,-\n" + BODY,
    "settings above the header": "Gain,5\nOffset,12.5\n" + CLEAN,
    "a comment between rows": CLEAN.replace("\n7", "\n# it's \"recalibrated\n7"),
    "two unnamed columns of labels": ",,a,b,y\n" + re.sub(r"(?m)^(?=.)", "1,1,", BODY),
    "a stray separator": CLEAN.replace(",6", ",6,"),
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
        (CLEAN + "Total,9,9\n", {}, "row 6: .Total."),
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
        (CLEAN + "4,3", {}, "row 6, column 3"),
        (CLEAN + "NA,NA,NA", {}, "row 6, column 1"),
        (CLEAN + "a,b,y\n" + BODY, {}, "row 6, column 1.*`skip: "),
        (CLEAN.replace(",6", ',"6'), {}, "row 3: a quotation"),
        (",a,y\n" + BODY, {}, "no name.*`columns:`"),
        (numbered("X,a,b,y"), {}, "like a row number"),
        (numbered("a,b,y").replace(",", " "), {}, "`skip:`"),
        (CLEAN, {"skip": 9}, "lines are 1 to 5"),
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


def test_lines_that_cannot_be_told_from_data_are_skipped_on_request(read):
    text = "Offsets:\n0.0 12.5\nData:\nenergy counts\n100.5 201\n101.5 203\n102.5 205\n"
    with pytest.raises(sb.InputError, match="`skip: 3`"):
        read(text)
    assert read(text, skip=3) == [[100.5, 201], [101.5, 203], [102.5, 205]]
    assert read("9,9,9\n" + CLEAN + "Total,9,9\n\n", skip=[1, -1]) == VALUES


@pytest.mark.parametrize(
    "form", ["units row", "units with a dash", "title", "settings above the header"]
)
def test_the_names_are_the_header_and_not_its_neighbours(load, form):
    assert load(FORMS[form]).names == ("a", "b", "y")


def test_a_fault_far_down_a_large_table_is_named(read):
    rows = [f"{i % 7}.5,{i % 3},{i % 5}" for i in range(300_000)]
    rows[100] = "−1.5,1,2"
    assert read("\n".join(rows))[99:101] == [[1.5, 0, 4], [-1.5, 1, 2]]
    rows[290_000] = "1,oops,2"
    with pytest.raises(sb.InputError, match="row 290001, column 2: 'oops'"):
        read("\n".join(rows))


PATIENTS = """age,smoker,site,dose,outcome
34,no,north,1.5,case
51,yes,south,2.5,control
29,No,east,0.5,control
45,yes,North ,1,case
62,no,east,2,Case
38,no,south,3,control
"""


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_text_becomes_indicators_and_classes(load, delimiter):
    data = load(PATIENTS.replace(" ", "").replace(",", delimiter))
    assert data.names == ("age", "smoker=yes", "site=north", "site=south", "dose", "outcome")
    assert data.groups == (0, 1, 2, 2, 3)
    assert data.A[:4].tolist() == [
        [34, 0, 1, 0, 1.5],
        [51, 1, 0, 1, 2.5],
        [29, 0, 0, 0, 0.5],
        [45, 1, 1, 0, 1],
    ]
    assert data.y.tolist() == [-1, 1, 1, -1, -1, 1]


def test_classes_by_name_and_a_table_of_words_alone(load):
    assert load(PATIENTS, label="CASE").y.tolist() == [1, -1, -1, 1, 1, -1]
    assert load(PATIENTS, target="site", label=["east", "south"]).y.tolist() == [-1, 1, 1, -1, 1, 1]
    words = "cap,class\nflat,edible\nbell,toxic\nflat,edible\nbell,edible\n"
    for text in words, words.partition("\n")[2]:
        assert (load(text).A.T.tolist(), load(text).y.tolist()) == ([[1, 0, 1, 0]], [-1, 1, -1, -1])


def with_column(name, cells):
    return "\n".join([f"a,{name},y", *(f"{i}.5,{cell},{i % 3}" for i, cell in enumerate(cells))])


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_column("b", [1, 2, "high", 1, 2, 1]), {}, r"row 4, column 2 \(b\): 'high'"),
        (with_column("b", ["ND", "ND", "ND", 0.5, "ND", "ND"]), {}, "row 2, column 2"),
        (
            with_column("b", ["low", "low", "low", 7, "low", "low"]),
            {},
            "row 2, column 2.*`factors:`",
        ),
        (with_column("b", ["1 kg", "2 kg"] * 3), {}, "row 2, column 2"),
        (with_column("b", ["5%", "10%"] * 3), {}, "row 2, column 2"),
        (with_column("b", ["2021-03-01", "2021-03-02"] * 3), {}, "row 2, column 2"),
        (with_column("b", ["low", "high", "", "low", "high"]), {}, "row 4, column 2.*missing"),
        (with_column("b", ["low", "high", "NA", "low", "high"]), {}, "row 4, column 2.*missing"),
        (with_column("b", ["Ann", "Bob", "Cy", "Di"]), {}, "identifiers"),
        (with_column("b", [f"P{i // 5}" for i in range(100)]), {}, "identifiers"),
        (with_column("notes", ["ok", "ok", "redo", "ok"]), {}, "remarks"),
        (with_column("b", ["fine", "the tube was left out overnight"] * 3), {}, "remarks"),
        (with_column("b", ["AA", "Aa", "aa"] * 3), {}, "letter case"),
        (PATIENTS.replace("34,", "old,"), {}, r"row 2, column 1 \(age\)"),
        (PATIENTS.replace("34,no,north,1.5", "NA,no,north,NA"), {}, "row 2, column 1"),
        (PATIENTS + "40,no", {}, "row 8, column"),
        (PATIENTS, {"target": "site"}, r"3 classes \(east, north, south\).*`label: east`"),
        (PATIENTS, {"label": "cse"}, "did you mean 'case'"),
        (PATIENTS, {"has_target": False}, r"row 2, column 2 \(smoker\)"),
        (PATIENTS, {"weights": "site"}, r"row 2, column 3 \(site\)"),
    ],
)
def test_what_is_not_surely_a_factor_is_never_taken_for_one(load, content, options, message):
    with pytest.raises(sb.InputError, match=message):
        load(content, **options)


def test_a_declared_factor_is_taken_as_it_stands(load):
    assert load(with_column("b", ["AA", "Aa", "aa"] * 2), factors=["b"]).names[1:3] == (
        "b=Aa",
        "b=aa",
    )
    assert load(with_column("b", [10, 2, 4] * 2), factors=[2]).names[1:3] == ("b=4", "b=10")


def test_several_targets_and_columns_set_aside(load):
    data = load(PATIENTS, target=["dose", "age"], columns=["smoker"])
    assert (data.y[0].tolist(), data.names) == ([1.5, 34], ("smoker=yes", "dose", "age"))
    data = load("a,y,w\n" + BODY, weights="W")
    assert (data.names, data.value_of("weights", None).tolist()) == (("a", "y"), [30, 6, 1250.5, 2])


def test_the_values_of_glmnet_from_the_file_as_it_is(run, public_data):
    config = {
        "problem": "logistic", "dataset": {"file": str(public_data / "tables/saheart.csv")},
        "solvers": "working-set", "lam": 0.03 * 462, "intercept": True, "standardize": True,
    }  # fmt: skip
    results = run(config, plot=True)
    assert "famhist=Present" in sb.load(results.folder).manifest["data"][0]["features"]
    chosen = sb.compare(results).tables["features"].to_pandas().set_index("feature").coefficient
    assert chosen["famhist=Present"] == pytest.approx(0.625045, rel=1e-5)
    assert chosen["(intercept)"] == pytest.approx(-4.14648, rel=1e-5)
    assert "famhist=Present" in sb.plot(results, kinds="solution", format="svg")[0].read_text()


def test_a_config_names_its_weights_and_a_factor_is_one_group(run, here):
    (here / "p.csv").write_text(PATIENTS)
    config = {"problem": "logistic", "solvers": "working-set", "lam": 0.05}
    dataset = {"file": "p.csv", "preprocess": "normalize"}
    named = run({**config, "dataset": dataset, "weights": "dose"}, out="a")
    in_dataset = run({**config, "dataset": {**dataset, "weights": "dose"}}, out="b")
    A = np.array(
        [[34, 0, 1, 0], [51, 1, 0, 1], [29, 0, 0, 0], [45, 1, 1, 0], [62, 0, 0, 0], [38, 0, 0, 1]]
    )
    options = {"weights": [1.5, 2.5, 0.5, 1, 2, 3], "groups": [0, 1, 2, 2]}
    expected = sb.logistic(A / np.linalg.norm(A, axis=0), [0, 1, 1, 0, 0, 1], 0.05, **options).x
    for results in named, in_dataset:
        assert results.solutions[0] == pytest.approx(expected, abs=1e-5)
    with pytest.raises(sb.InputError, match="`sigma` does not apply"):
        run({**config, "dataset": {**dataset, "sigma": "dose"}}, out="c")
    with pytest.raises(sb.InputError, match="no such columns"):
        run({**config, "dataset": {"synthetic": "two-classes"}, "weights": "dose"}, out="d")


@pytest.mark.parametrize("spelling", ["\uff32osé wine", "rose\u0301 wine", "ROSÉ  wine"])
def test_another_spelling_of_a_level_is_that_level(read, spelling):
    text = "kind,y\nrosé wine,1\nbeer,2\n{},3\nbeer,5\nrosé wine,4\n"
    assert read(text.format(spelling)) == [[1, 1], [0, 2], [1, 3], [0, 5], [1, 4]]


@pytest.mark.parametrize("spelling", ["red.", "**red**"])
def test_levels_that_differ_in_punctuation_are_asked_about(load, spelling):
    with pytest.raises(sb.InputError, match="only in letter case or punctuation"):
        load(f"kind,y\nred,1\nblue,2\n{spelling},3\nblue,5\nred,4\nred,7\n")


@pytest.mark.parametrize("sign", ["é", "µ", "€", "°", "²", "±", "½", "—"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_lone_symbol_keeps_its_meaning(load, sign, encoding):
    assert load(CLEAN.replace("a,", f"a{sign},").encode(encoding)).names[0] == f"a{sign}"


def test_a_typeset_minus_sign(read):
    assert read("a,b,y\n34,1.5,1200.5\n29,0.5,\u22124.5\n") == [[34, 1.5, 1200.5], [29, 0.5, -4.5]]


@pytest.mark.parametrize(
    ("title", "middle"),
    [("", ""), ("Scan 7\n\n", ""), ('"Scan\n7"\n', ""), ('A 5" disk\n', ""), ("", "\n# 1,2,3\n")],
)
def test_a_file_large_enough_for_several_cores_reads_the_same(load, title, middle):
    repeats = 70_000  # pandas divides a file of over 5 MB
    top, half = title + "a,b,y\n", BODY * repeats
    data = load(top + half + middle + half)
    assert np.array_equal(np.column_stack([data.A, data.y]), np.tile(VALUES, (2 * repeats, 1)))
    for damaged in "1,oops,3", "1,,3", "1,2,3,4":
        with pytest.raises(sb.InputError, match=f"row {top.count(chr(10)) + 4 * repeats + 1}, col"):
            load(f"{top}{half}{damaged}\n{half}")


@pytest.mark.parametrize("middle", ["", "\n\n", "# north,1,2\n", '"south",7,8\n'])
def test_a_large_table_with_words_reads_as_a_small_one(load, middle):
    half = "north,1.5,2\nSüd,2.5,3\nsouth,0.5,1\n"
    small, large = (load(f"site,x,y\n{half * n}{middle}{half * n}") for n in (5, 30_000))
    assert large.names == small.names == ("site=south", "site=Süd", "x", "y")
    assert len(large.y) - len(small.y) == 6 * (30_000 - 5)
    centre = slice(90_000 - 15, -(90_000 - 15))
    assert np.array_equal(large.A[centre], small.A) and np.array_equal(large.y[centre], small.y)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('s,x,y\n"1,2",1.234,2\n"3,4",2.345,3\n', {"columns": ["x"]}, "decimals or thousands"),
        ("Tag;x;y\n24.12;1,234;2\n25.12;2,345;3\n", {}, "decimals or thousands"),
        (numbered("id,a,b,y") + "\nTotal,11.5,9.25,1288.5", {}, r"'Total'.*skip: \[6\]"),
        ("g,x,y\nu,1,2\nu,2,3\nv,1,1\nv,0,1\n\nMean,1,2\nSD,1,1\n", {}, r"skip: \[7, 8\]"),
        (numbered("a,b,y", 2).replace(",", " "), {}, "the header has 3 names"),
        ("sample,900,902,904\ns1,.1,.2,.3\ns2,.2,.3,.5\n", {"columns": [2, 3]}, "header: true"),
        ("900,902,904\n.1,.2,.3\n.2,.3,.5\n", {}, "header: true"),
        ("x,y\nBDL,BDL\n2.5,8\n1,2\n", {}, "row 2, column 1"),
        ("id,x,y\ns1,,missing\ns2,2.5,8\ns3,1,2\n", {}, "row 2, column 2"),
        ("x,g,y\n1.5,a,1\n2,b,2\n3,a,3\n1,b,2\n,b,\n", {}, "row 6, column 1"),
        ('x\tnote\ty\n1.5\tok\t2\n2.5\t"\t3\n3.5\t"\t5\n5\tok\t6', {"columns": ["x"]}, "lone quot"),
    ],
)
def test_what_could_be_misread_is_refused(read, content, options, message):
    with pytest.raises(sb.InputError, match=message):
        read(content, **options)


def test_a_named_column_shows_which_row_is_the_header(read):
    assert read("900,902,octane\n.5,.25,88\n.25,1,90\n", target="octane")[0] == [0.5, 0.25, 88]
    assert read("x,spam\n1.5,spam\n2,ham\n3,spam\n4,ham\n", target="spam")[0] == [1.5, 1]
    assert read(numbered("a,b,y", 2).replace(",", " "), header=True) == VALUES


@pytest.mark.parametrize("label", ['"Action;Drama"', "sp|P1"])
def test_another_separator_inside_a_cell_is_text(read, label):
    table = "tag,a,b,y\n" + re.sub(r"(?m)^(?=.)", f"{label},", BODY)
    assert read(table, columns=["a", "b"]) == VALUES
