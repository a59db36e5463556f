"""Spreadsheets, Parquet and files of arrays; and the limits on all files."""

import gzip
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import sparsebench as sb
from sparsebench.datasets import sources
from tests.helpers import lasso_config

RNG = np.random.default_rng(0)
A, Y = RNG.standard_normal((6, 3)).round(12), RNG.standard_normal(6).round(12)
FRAME = pd.DataFrame(A, columns=list("abc")).assign(y=Y)


def load(path, has_target=True, **options):
    request = sources.Request(path, has_target, True, {}, path.parent)
    return sources.checked(sources.read_file(request, **options), has_target)


def spreadsheet(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame().to_excel(book, sheet_name="Blank")
        FRAME.to_excel(book, sheet_name="Data", startrow=3, startcol=1)
        book.sheets["Data"]["A1"], book.sheets["Data"]["A13"] = "Survey of 2021", "End of data"
        (2 * FRAME).to_excel(book, sheet_name="Twice", index=False)


def sparse_archive(path):
    sparse.save_npz(path, sparse.csr_array(A))
    np.savez(path, **np.load(path), y=Y)


WRITERS = {
    "d.xlsx": spreadsheet,
    "d.parquet": lambda path: FRAME.set_axis(list("uvwxyz")).to_parquet(path),
    "d.mat": lambda path: io.savemat(path, {"X": A, "y": Y}, do_compression=True),
    "sparse.mat": lambda path: io.savemat(path, {"A": sparse.csc_matrix(A), "b": Y[:, None]}),
    "d.npy": lambda path: np.save(path, np.c_[A, Y]),
    "d.npz": lambda path: np.savez(path, X=A, Y=Y[:, None]),
    "sparse.npz": sparse_archive,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("rename", [False, True])
def test_every_format(tmp_path, name, rename):
    WRITERS[name](path := tmp_path / name)
    data = load(path.rename(tmp_path / "DATA.BIN") if rename else path)
    assert sparse.issparse(data.A) == name.startswith("sparse")
    assert (A == data.A).all()
    assert (data.y == Y).all()
    assert data.names == (("a", "b", "c", "y") if name in ("d.xlsx", "d.parquet") else ())


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(sb.InputError, match=name):
        load(path)


@pytest.mark.parametrize("second", ["y.npy", "y.mtx", "y.csv", "y.txt", "y.mat"])
@pytest.mark.parametrize("first", ["A.mtx", "A.mtx.gz", "A.npy", "A.csv"])
def test_the_target_in_a_second_file(tmp_path, first, second):
    io.mmwrite(tmp_path / "A.mtx", sparse.coo_matrix(A), precision=17)
    (tmp_path / "A.mtx.gz").write_bytes(gzip.compress((tmp_path / "A.mtx").read_bytes()))
    np.save(tmp_path / "A.npy", A)
    FRAME[["a", "b", "c"]].to_csv(tmp_path / "A.csv")
    np.save(tmp_path / "y.npy", Y)
    io.mmwrite(tmp_path / "y.mtx", Y[:, None], precision=17)
    FRAME.y.to_csv(tmp_path / "y.csv")
    np.savetxt(tmp_path / "y.txt", Y)
    io.savemat(tmp_path / "y.mat", {"response": Y})
    data = load(tmp_path / first, target=second)
    assert sparse.issparse(data.A) == ("mtx" in first)
    assert (A == data.A).all()
    assert (data.y == Y).all()


def test_row_numbers_in_the_second_file_do_not_become_a_task(tmp_path):
    np.save(tmp_path / "A.npy", A)
    FRAME.y.to_csv(tmp_path / "y.csv", header=False)
    with pytest.raises(sb.InputError, match="looks like a row number"):
        load(tmp_path / "A.npy", target="y.csv")


def test_an_edit_to_the_second_file_is_noticed(run, here):
    np.save(here / "A.npy", A)
    objectives = []
    for y in Y, 2 * Y:
        np.save(here / "y.npy", y)
        objectives.append(
            run(lasso_config(dataset={"file": "A.npy", "target": "y.npy"})).summary.objective[0]
        )
    assert objectives[1] == pytest.approx(4 * objectives[0])


def test_choosing_a_sheet_or_arrays(tmp_path):
    spreadsheet(tmp_path / "d.xlsx")
    for sheet in "twice", 3:
        assert load(tmp_path / "d.xlsx", sheet=sheet).y == pytest.approx(2 * Y)
    io.savemat(tmp_path / "d.mat", {"design": A, "u": Y, "v": 2 * Y, "w": Y**2})
    data = load(tmp_path / "d.mat", matrix="design", target=["u", "v"], weights="w")
    assert (data.y == np.c_[Y, 2 * Y]).all()
    assert (data.value_of("weights", None) == Y**2).all()


def test_text_and_missing_values_in_parquet(tmp_path):
    frame = FRAME.assign(
        a=pd.Categorical(["low", "high"] * 3), b=Y > 0, c=pd.array(range(6), "Int64")
    )
    frame.to_parquet(tmp_path / "d.parquet")
    assert load(tmp_path / "d.parquet").names == ("a=low", "b=True", "c", "y")
    frame.loc[4, "c"] = None
    frame.to_parquet(tmp_path / "d.parquet")
    with pytest.raises(sb.InputError, match=r"row 5, column 3 \(c\): the value is missing"):
        load(tmp_path / "d.parquet")


@pytest.mark.parametrize(
    ("name", "write", "options", "message"),
    [
        ("d.npz", lambda p: np.savez(p, A=np.array([[{}]]), y=[1]), {}, "no pickles"),
        ("d.npy", lambda p: np.save(p, np.array([[{}]])), {}, "no pickles"),
        ("d.pkl", lambda p: p.write_bytes(pickle.dumps(A)), {}, "a pickle"),
        ("d.npz", lambda p: np.savez(p, first=A, second=Y), {}, "holds first, second"),
        ("d.mtx", lambda p: io.mmwrite(p, sparse.coo_matrix(A)), {}, "`target:`"),
        ("d.npy", lambda p: np.save(p, A), {"target": "y.npy"}, "no file .*y.npy"),
        ("d.npy", lambda p: np.save(p, 1j * A), {}, "real numbers"),
        ("d.mat", lambda p: io.savemat(p, {"A": {"field": 1}, "y": Y}), {}, "real numbers"),
        ("d.mat", lambda p: p.write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM"), {}, "-v7"),
        ("d.xlsx", spreadsheet, {"sheet": "Date"}, "did you mean 'Data'"),
        ("d.xlsx", spreadsheet, {"delimiter": ";"}, "does not apply"),
    ],
)
def test_errors_name_their_cause(tmp_path, name, write, options, message):
    write(tmp_path / name)
    with pytest.raises(sb.InputError, match=message):
        load(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("name", "module"), [("d.xlsx", "openpyxl"), ("d.parquet", "pyarrow.parquet")]
)
def test_a_missing_reader_names_the_extra(tmp_path, monkeypatch, name, module):
    WRITERS[name](tmp_path / name)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(sb.InputError, match=r"sparsebench\[formats\]"):
        load(tmp_path / name)


def under_a_cap(path, megabytes, monkeypatch):
    """What reading the file gives, in a process that can take only so much more memory."""
    script = f"""
        import resource, psutil, pathlib, pandas, scipy.io, scipy.sparse
        from sparsebench import InputError, read_libsvm
        from sparsebench.datasets import sources
        pathlib.Path("small").write_text("1 1:1")
        read_libsvm("small")
        cap = psutil.Process().memory_info().vms + {megabytes} * 10**6
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        try:
            request = sources.Request(pathlib.Path({path.name!r}), {path.suffix != ".mtx"})
            print(sources.checked(sources.read_file(request), request.has_target).A.shape)
        except InputError as error:
            print(error)
    """
    monkeypatch.setenv("MALLOC_ARENA_MAX", "1")
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.run(
        command, cwd=path.parent, stdout=subprocess.PIPE, text=True, timeout=200
    ).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory cap")
class TestUnderAMemoryCap:
    def test_a_dense_file_takes_little_more_than_its_matrix(self, tmp_path, monkeypatch):
        row = "1 " + " ".join(f"{j}:1" for j in range(1, 1000)) + "\n"
        (tmp_path / "d.svm").write_text(row * 25_000)  # 200 MB as a matrix
        assert under_a_cap(tmp_path / "d.svm", 330, monkeypatch) == "(25000, 999)\n"
        (tmp_path / "other.svm").write_text(row * 25_000)
        monkeypatch.setenv("SPARSEBENCH_MAX_DENSE_GB", "0.1")
        for name in "d.svm", "other.svm":  # parsed before, and not
            assert "past the limit of 0.1 GB" in under_a_cap(tmp_path / name, 130, monkeypatch)

    @pytest.mark.parametrize(
        ("name", "text"),
        [
            ("d.svm", "1 1:1\n-1 99999999:1\n"),
            ("d.mtx", "%%MatrixMarket matrix coordinate real general\n2 999999999 1\n1 1 1\n"),
            ("d.mtx", "%%MatrixMarket matrix array real general\n999999 999999\n1\n"),
        ],
    )
    def test_a_huge_shape_in_a_tiny_file(self, tmp_path, monkeypatch, name, text):
        (tmp_path / name).write_text(text)
        assert "past the limit" in under_a_cap(tmp_path / name, 100, monkeypatch)

    @pytest.mark.parametrize(("name", "row"), [("d.svm.gz", b"1 1:1\n"), ("d.csv.gz", b"1,1\n")])
    def test_a_compression_bomb(self, tmp_path, monkeypatch, name, row):
        (tmp_path / name).write_bytes(gzip.compress(row * 2_000_000) * 200)
        assert "expands past the limit" in under_a_cap(tmp_path / name, 100, monkeypatch)


def test_a_sheets_own_numbers_and_errors_are_kept(tmp_path):
    path = tmp_path / "t.xlsx"
    pd.DataFrame({"x": [1.234, 2.345, "0,5"], "y": [1, 2, 4]}).to_excel(path, index=False)
    assert load(path).A.ravel().tolist() == [1.234, 2.345, 0.5]
    pd.DataFrame({"x": [0.5, "#N/A", 1.5], "y": [1, "#DIV/0!", 4]}).to_excel(path, index=False)
    with pytest.raises(sb.InputError, match="row 3, column 1"):
        load(path)


def test_a_target_file_is_read_with_the_same_care(tmp_path):
    (features := tmp_path / "X.csv").write_text("id;a\ns1;0,5\ns2;1,5\ns3;2\n")

    def target(content, **options):
        (tmp_path / "y.csv").write_text(content)
        return load(features, target="y.csv", **options).y.tolist()

    assert target("y\n4,5\n8,25\n9,1\n", decimal=",") == [4.5, 8.25, 9.1]
    assert target(",0\n0,4\n1,8\n2,9\n") == target("id,y\ns1,4\ns2,8\ns3,9\n") == [4, 8, 9]
    with pytest.raises(sb.InputError, match="decimal commas, or two targets"):
        target("y\n4,5\n8,25\n9,1\n")
    with pytest.raises(sb.InputError, match="in another order"):
        target("id,y\ns3,9\ns1,4\ns2,8\n")


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.mat", lambda path: io.savemat(path, {"X": A, "Y": Y, "b": A[0]}), "expected one array"),
        ("t.mat", lambda path: io.savemat(path, {"Problem": {"A": A}}), "is a struct"),
        ("t.mat", lambda path: np.savetxt(path, A), "format: table"),
        ("t.parquet", lambda path: FRAME.assign(a=[[1, 2]] * 6).to_parquet(path), r"1 \(a\)"),
    ],
)
def test_unusual_content_is_named(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(sb.InputError, match=message):
        load(tmp_path / name)
