import bz2
import gzip
import lzma

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_svmlight_file

import sparsebench as sb
from sparsebench.datasets import files, libsvm

CLEAN = b"1 1:2 3:7\n-1\n2.5 2:-0.5\n"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("libsvm")

    def read_bytes(content, name="data.svm", **options):
        (folder / name).write_bytes(content)
        A, y = sb.read_libsvm(folder / name, **options)
        return A.toarray().tolist(), y.tolist()

    return read_bytes


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CLEAN, "data"),
        (CLEAN.rstrip(), "data"),
        (CLEAN.replace(b"\n", b"\r\n"), "data"),
        (CLEAN.replace(b"\n", b"\r"), "data"),
        (b"\xef\xbb\xbf" + CLEAN, "data"),
        (CLEAN.replace(b" ", b"\t"), "data"),
        (
            b"# caf\xe9\n\n  +1  qid:4 3:7e0 1:2.  # note 9:9\n \n-1#\n25E-1 QID:a 2:-.5 \n\n",
            "data",
        ),
        (gzip.compress(CLEAN, mtime=0), "data.GZ"),
        (bz2.compress(CLEAN), "data.Bz2"),
        (lzma.compress(CLEAN), "data.xz"),
        (gzip.compress(CLEAN, mtime=0), "misnamed.txt"),
    ],
)
def test_forms_of_one_file(read, content, name):
    assert read(content, name) == ([[2, 0, 7], [0, 0, 0], [0, -0.5, 0]], [1, -1, 2.5])


@pytest.mark.parametrize(
    ("line", "options", "row"),
    [
        (b"1 3:7 1:2", {}, [2, 0, 7]),
        (b"1 1:2 2:4", {}, [2, 4]),
        (b"1 0:2 2:4", {}, [2, 0, 4]),
        (b"1 1:2 2:4", {"index_base": 0}, [0, 2, 4]),
        (b"1 1:2 2:4", {"features": 3}, [2, 4, 0]),
        (b"1 1:2 2:0", {}, [2, 0]),
    ],
)
def test_indices(read, line, options, row):
    assert read(line, **options)[0] == [row]


@pytest.mark.parametrize(
    ("line", "options", "message"),
    [
        (b"1 2:1 2:5", {}, "index 2 is repeated"),
        (b"1 3:1 2:1 3:5", {}, "index 3 is repeated"),
        (b"1 3000000000:1", {}, "past the limit"),
        (b"1 " + b"9" * 40 + b":1", {}, "past the limit"),
        (b"1 1:nan", {}, "finite number"),
        (b"1 1:1e999", {}, "too large"),
        (b"1 1:0,5", {}, "decimal point"),
        (b"1 1:", {}, "finite number"),
        (b"1 -1:3", {}, "index:value"),
        (b"1 7", {}, "index:value"),
        (b"cat 1:2", {}, "numeric label"),
        (b"1:2", {}, "label is missing"),
        (b"1,2 1:2", {}, "multilabel.*`label: 1`"),
        (b"1 5:1", {"features": 3}, "past features"),
        (b"1 0:1", {"index_base": 1}, "index 0"),
    ],
)
def test_errors_name_the_file_and_line(read, line, options, message):
    with pytest.raises(sb.InputError, match=rf"data\.svm, line 4: .*{message}"):
        read(b"# title\r\n1 1:1\r\n\r\n" + line + b"\r\n1 1:1\r\n", **options)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no data"),
        (b"# only a comment\n", "no data"),
        (gzip.compress(CLEAN, mtime=0)[:-9], "cut short"),
        (bz2.compress(CLEAN)[:-9], "cut short"),
        (CLEAN.decode().encode("utf-16"), "UTF-8"),
    ],
)
def test_unreadable_files(read, content, message):
    with pytest.raises(sb.InputError, match=rf"data\.svm.*{message}"):
        read(content)


def test_one_label_against_the_rest(read):
    multilabel = b"1,3 1:1\n 1:1\n3 1:1\n2 1:1\n"
    assert read(multilabel, label=3)[1] == [1, -1, 1, -1]
    assert read(multilabel, label=[1, 2])[1] == [1, -1, -1, 1]
    with pytest.raises(sb.InputError, match=r"no row has the label 9.*1, 2, 3"):
        read(multilabel, label=9)


finite = st.floats(allow_nan=False, allow_infinity=False)
spellings = (
    st.builds(format, finite | st.floats(-1e3, 1e3), st.sampled_from(["", ".3f", ".17g", "+.25e"]))
    | st.from_regex(r"[-+]?[0-9]{1,25}\.[0-9]{0,25}([eE][-+]?[0-9]{1,2})?", fullmatch=True)
    # Halfway between two doubles, where rounding is hardest.
    | st.integers(2**52, 2**53).map(lambda n: f"{n}.5")
    | st.integers(2**52, 2**53).map(lambda n: str(2 * n + 1))
)


@given(st.lists(spellings, min_size=1, max_size=30))
def test_numbers_are_correctly_rounded(read, texts):
    rows, labels = read("".join(f"{text} 1:{text}\n" for text in texts).encode())
    assert [row[0] for row in rows] == labels == [float(text) for text in texts]


def plain_reading(text):
    """A reader too simple to be wrong, for files with one label a row."""
    rows = [line.partition("#")[0].split() for line in text.splitlines()]
    return [
        (float(row[0]), {int(i): float(v) for i, v in (pair.split(":") for pair in row[1:])})
        for row in rows
        if row
    ]


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*"0123 :.-+e#\n\r\t,", "1 ", " 2:1", "\n1 3:4"]), max_size=14))
def test_fuzzed_text_is_refused_or_read_right(read, pieces):
    text = "1 1:1\n" + "".join(pieces)
    try:
        rows, labels = read(text.encode(), index_base=0, features=400)
    except sb.InputError:
        return
    found = [
        (y, {i: v for i, v in enumerate(row) if v}) for row, y in zip(rows, labels, strict=True)
    ]
    assert found == [(y, {i: v for i, v in row.items() if v}) for y, row in plain_reading(text)]


@given(st.binary(max_size=60))
def test_fuzzed_bytes_never_crash(read, content):
    try:
        rows, labels = read(b"1 1:1 " + content, features=50)
    except sb.InputError:
        return
    assert len(rows) == len(labels)


@pytest.mark.parametrize("size", range(3, 9))
def test_chunks_may_end_anywhere(read, monkeypatch, size):
    whole = files.chunks
    monkeypatch.setattr(files, "chunks", lambda path, _: whole(path, size))
    assert read(CLEAN.replace(b"\n", b"\r\n"))[1] == [1, -1, 2.5]
    with pytest.raises(sb.InputError, match="line 4"):
        read(CLEAN.replace(b"\n", b"\r\n") + b"x")


def test_the_parsed_cache_follows_the_content_and_heals(tmp_path, monkeypatch):
    def entries():
        data = libsvm.read_dataset(path, libsvm.Options())
        A, y = data.A, data.y
        return A[0, 0], y[0]

    monkeypatch.setattr(libsvm, "_CACHED_FROM_BYTES", 0)
    path = tmp_path / "data.svm"
    for label in (1, 2):
        path.write_text(f"{label} 1:5\n")
        assert entries() == (5, label)
    (cached,) = files.cache_folder().glob("parsed/*")
    good, three = cached.read_bytes(), np.float64(3).tobytes()
    for damaged in (
        good[: len(good) // 2],
        *(good.replace(np.float64(v).tobytes(), three) for v in (2, 5)),
    ):
        cached.write_bytes(damaged)
        assert entries() == (5, 2)
    monkeypatch.setattr(libsvm, "parse", None)
    assert entries() == (5, 2)


@pytest.mark.parametrize(
    "name",
    [
        "a9a", "abalone", "colon-cancer.bz2", "heart_scale", "housing_scale", "leu.bz2", "mq2008-excerpt.qid",
        "news20.bz2", "riboflavin.bz2", "w1a", "w8a", "yeast_train.svm.bz2",
    ],
)  # fmt: skip
def test_public_files_read_as_scikit_learn_reads_them(public_data, name):
    path, multilabel = public_data / "libsvm" / name, name.startswith("yeast")
    A, y = sb.read_libsvm(path, label=2 if multilabel else None)
    expected, labels = load_svmlight_file(str(path), multilabel=multilabel)
    assert (expected != A).nnz == 0
    assert list(y) == ([1 if 2 in row else -1 for row in labels] if multilabel else list(labels))
