import struct
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import io, sparse

from bgsc import InputError
from bgsc.cli._files._arrays import read_labels, read_table
from bgsc.cli._files._lines import TextOptions

CLEAN = [[1.5, -2, 3e-4], [4, 5.25, 6]]


def read_array(*arguments, **keywords):
    return read_table(*arguments, **keywords).array


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(tmp_path / name)

    return save


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3e-4\n4,5.25,6",
        "\ufeff1.5;-2;3E-04\r\n\r\n4;5.25;6\r\n;;\r\n",
        "1.5\t-2\t3e-4\t\r4\t5.25\t6\t\r",
        "   1.5   -2   3e-4\n   4  5.25  6  \n",
        '"1.5", "-2", "3e-4"\n"4", "5.25", "6"\n',
        "Dictionary 2, final\n\na,b,c\n1.5,-2,3e-4\n4,5.25,6\n",
        "Größe,,\n1.5,-2,3e-4\n4,5.25,6\n".encode("cp1252"),
        "# Created by Octave\n# rows: 2\n 1.5 -2 3e-4\n 4 5.25 6\n",
        ",0,1,2\n0,1.5,-2,3e-4\n1,4,5.25,6\n",  # pandas
        "\t0\t1\t2\n7\t1.5\t-2\t3e-4\n3\t4\t5.25\t6\n",
        '"","V1","V2","V3"\n"1",1.5,-2,3e-4\n"2",4,5.25,6\n',  # R's write.csv
        '"V1" "V2" "V3"\n"1" 1.5 -2 3e-4\n"2" 4 5.25 6\n',  # R's write.table
        "name,a,b,c\ntop,1.5,-2,3e-4\nbottom,4,5.25,6\n",
        '"a" "b" "c"\n"6" 1.5 -2 3e-4\n"7" 4 5.25 6\n',  # of some rows of a frame
        '"400" "450" "500"\n"7" 1.5 -2 3e-4\n"6" 4 5.25 6\n',
        '"6" 1.5 -2 3e-4\n"7" 4 5.25 6\n',
        '"400","450","500"\n1.5,-2,3e-4\n4,5.25,6\n',  # R's write.csv, with no row names
        '"400" "450" "500"\n"0.5" 1.5 -2 3e-4\n"1" 4 5.25 6\n',
        "True,False,True\n1.5,-2,3e-4\n4,5.25,6\n",
        "# name: foo\n# type: bar\n1.5,-2,3e-4\n4,5.25,6\n",
        ",400,450,500\n7,1.5,-2,3e-4\n3,4,5.25,6\n",
        ",age,1,2\n2020-01-01,1.5,-2,3e-4\n2020-01-02,4,5.25,6\n",
        "# Created by Octave\n# name: D\n# type: matrix\n# rows: 2\n# columns: 3\n 1.5 -2 3e-4\n 4 5.25 6\n\n\n",
        ",,,\n,1.5,-2,3e-4\n,4,5.25,6\n",
    ],
)
def test_text_as_people_save_it(saved, text):
    np.testing.assert_array_equal(read_array(saved(text)), CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5;2\n3;4,25\n", "line 1, column 1.*decimal commas"),
        ("1,5 2,5\n3,5 4,25\n", "decimal commas"),
        ("1,5\n2,25\n-3,75\n", "line 1.*decimal comma"),
        ("1,5\n2\n3,5\n", "line 2 has 1"),
        ("0,1,2\n1.5,2.5,3.5\n", "line 1 is 0, 1, …, which may be a header"),
        ("id,a\n1,0.5\n2,0.25\n", "first column is 1, 2, …, which may be an index"),
        ("1.5,,3\n4,5,6\n", "line 1, column 2 is missing"),
        (",2.5,3\n4,5,6\n", "line 1, column 1 is missing"),
        ("NA\n1.5\n", "line 1, column 1 is missing"),
        ("1.5,2\n3,4\ntotal,6\n", "line 3, column 1"),
        ("x1.5,2,3\n4,5,6\n", "line 1, column 1"),
        (",2,3\n4,5,6\n7,8,9\n", "corner of a header, or a missing value"),
        ("# name: D\n# type: diagonal matrix\n# rows: 2\n# columns: 2\n1\n1\n", "diagonal matrix.*save -v7"),
        ("# name: D\n# type: sparse matrix\n# nnz: 2\n1 1 1\n2 2 1\n", "sparse matrix.*save -v7"),
        ("# name: D\n# type: double_range\n# base, limit, increment\n1 5 1\n", "range.*save -v7"),
        ("# name: A\n# type: matrix\n 1 2\n\n# name: B\n# type: matrix\n 3 4\n", "several variables.*save -v7"),
        ("# name: A\n# type: matrix\n# ndims: 3\n 1 1 2\n 1\n 2\n", "save -v7"),
        ("12;5\n4;1.500\n", "may separate thousands"),
        (",u,v\na,1.5,\nb,2.5,3.5\n", "line 2, column 3 is missing"),
        (",,u\n1,5,0.5\n1,7,1.5\n", "--index-columns NAME=2"),
        ("k,u\nFalse,1.5\nTrue,3.5\n", "may be an index"),
        ("name,a\nu,1.5\nv,2\nTotal,3.5\n", "'Total', is the sum of the others"),
        ("smoker,age\nyes,31.5\nno,40\n", "--index-columns NAME=1.*code it as numbers"),
        ("kind,age\nred,31.5\nblue,40\nred,7\n", "an index or a feature"),
        ("a\n1,234\n2,345\n", "decimal comma"),
        ("# name: c\n# type: cell\n# name: <cell-element>\n# type: scalar\n1\n", "cell.*save -v7"),
        ("a,b\n", "no rows of numbers"),
        ("\n", "empty"),
        ("1,2".encode("utf-16"), "UTF-16"),
    ],
)
def test_ambiguous_text(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_array(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        "7\n2\n7\n",
        "7.0,2.0,7.0",
        "7 2 7",
        "10.0\n9\n1e1",
        "x y\nw\nx y\n",
        "Title\n\nlabel\nb\na\nb\n",
        ",0\n0,b\n1,a\n2,b\n",
        "V1,V2,V3\nb,a,b\n",
        ",0,1,2\n0,7,2,7\n",
        '"x"\n"1" 7\n"2" 2\n"3" 7\n',  # R's write.table
        '"x"\n"6" "x y"\n"7" "w"\n"8" "x y"\n',
        '"b,c",a,"b,c"\n',
        "# name: c\n# type: sq_string\n# elements: 3\n# length: 2\nb \n# length: 2\naa\n# length: 2\nb \n",
        '"400","450","500"\n7,2,7\n',
        "True\nFalse\nTrue\n",
        "caf\xe9\nbar\ncafe\u0301\n",
        "# name: c\n# type: cell\n" + "".join(f"# name: <cell-element>\n# type: sq_string\n{x}\n\n" for x in "bab"),
        "9007199254740993\n9007199254740992\n9007199254740993\n",
    ],
)
def test_labels(saved, text):
    assert np.unique(read_labels(saved(text), 3), return_inverse=True)[1].tolist() == [1, 0, 1]


@pytest.mark.parametrize("text", ["1\n1\n2\n2\n", "a\na\nb\nb\n", "1,2", "label\n1\n2\n", "a,,b"])
def test_labels_that_do_not_fit(saved, text):
    with pytest.raises(InputError, match=r"must hold 3 labels|is missing"):
        read_labels(saved(text), 3)


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (",x\na,\nb,1.5\n", [[np.nan], [1.5]]),
        ('"u","v"\n"1","2"\n"3",NA\n', [[1, 2], [3, np.nan]]),
        ('"Title"\n"7","0"\n"4","7"\n', [[7, 0], [4, 7]]),
        ("My data\n42 0.5 1\n34 1.5 2\n", [[42, 0.5, 1], [34, 1.5, 2]]),
        ("0.5,\n" * 5000 + "0.5,2\n", [[0.5, np.nan]] * 5000 + [[0.5, 2]]),
    ],
    ids=range(5),
)
def test_no_row_or_column_is_lost(saved, text, numbers):
    np.testing.assert_array_equal(read_array(saved(text), allow_holes=True), numbers, strict=False)


@pytest.mark.parametrize("other", ["Café", "café.", "ｃafé"])
def test_labels_that_are_nearly_alike(saved, other):
    with pytest.raises(InputError, match="one label or two"):
        read_labels(saved(f"café\n{other}\ntea\n"), 3)
    assert read_labels(saved("a\nA\nb\n"), 3).tolist() == ["a", "A", "b"]


def test_labels_beside_an_index(saved):
    path = saved("x\ng1 b\ng2 a\ng3 b\n")
    with pytest.raises(InputError, match="--index-columns NAME=0 for one"):
        read_labels(path, 3)
    assert read_labels(path, 3, TextOptions(index_columns=1)).tolist() == ["b", "a", "b"]
    assert read_labels(path, 3, TextOptions(index_columns=0)).tolist() == ["g1 b", "g2 a", "g3 b"]
    assert read_labels(saved('"","x"\n"g1",5\n"g2",7\n'), 2).tolist() == [5, 7]


def test_a_matlab_object_beside_the_array(tmp_path):
    text = np.array(["a"], dtype=np.dtypes.StringDType())
    pytest.importorskip("matio").save_to_mat(str(tmp_path / "v7.mat"), {"D": np.eye(2), "text": text}, version="v7")
    assert read_array(f"{tmp_path / 'v7.mat'}:D").tolist() == [[1, 0], [0, 1]]
    with pytest.raises(InputError, match=r"is an object.*cellstr"):
        read_labels(f"{tmp_path / 'v7.mat'}:text", 1)


@pytest.mark.parametrize(
    ("end", "message"),
    [
        ("coordinate real general\n1 1 1\n1 1 2.5E", "line 3 must be 3 plain numbers"),
        ("coordinate real general\n1 1 1\n1 1 2.5", "line break"),
        ("coordinate real general\n1 1 1\n1 1 1.5D+02\n", "line 3"),
        ("coordinate real general\n1 1 1\n1 1 1.5.2\n", "line 3"),
        ("coordinate integer general\n1 1 1\n1 1 1.5\n", "line 3"),
        ("coordinate real general\n2 2 1\n1 2.0 5\n", "indices are whole"),
        ("coordinate real general\n2 2 1\n1 2 5 7\n", "line 3"),
        ("coordinate pattern general\n2 2 1\n1 2 5\n", "must be 2 plain"),
        ("array real general\n2 1\n1 7\n2 8\n", "must be 1 plain"),
        ("array real symmetric\n2 2\n1\n2\n", "fewer entries"),
        ("array real skew-symmetric\n2 2\n1\n2\n", "more entries"),
        ("array real symmetric\n2 3\n1\n2\n3\n", "symmetric, but it is 2 x 3"),
        ("coordinate real symmetric\n2 2 2\n1 2 5\n2 1 5\n", "given twice"),
    ],
)
def test_matrix_market_that_scipy_would_misread(saved, end, message):
    with pytest.raises(InputError, match=message):
        read_array(saved(f"%%MatrixMarket matrix {end}", "D.mtx"))


@pytest.mark.parametrize("store", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize("A", [[[1, 2], [2, 0]], [[0, 2.5], [-2.5, 0]], [[1, 2j], [-2j, 3]], [[1e-300, -np.inf, 3]]])
def test_matrix_market_as_scipy_writes_it(tmp_path, store, A):
    io.mmwrite(tmp_path / "A.mtx", store(np.array(A)))
    assert sparse.coo_array(read_array(str(tmp_path / "A.mtx"))).toarray().tolist() == A


def test_a_sparse_logical_that_would_be_too_large_as_an_array(tmp_path):
    io.savemat(tmp_path / "D.mat", {"D": sparse.eye_array(20_000, dtype=bool, format="csc")})
    assert read_array(str(tmp_path / "D.mat"), stays_sparse=True).sum() == 20_000


@pytest.mark.parametrize("name", ["Z", "s.Z"])
def test_complex_doubles_that_are_stored_as_integers(tmp_path, name):
    """MATLAB stores whole numbers so. Here the parts of a single-precision array are overwritten, and its class."""
    path, Z = tmp_path / "data.mat", np.complex64([[3 + 5j]])
    io.savemat(path, {"Z": Z} if name == "Z" else {"s": {"Z": Z}})
    content = path.read_bytes().replace(struct.pack("<III", 6, 8, 0x807), struct.pack("<III", 6, 8, 0x806))
    for part, whole in ((3, 2**24 + 1), (5, -(2**30) - 1)):
        content = content.replace(struct.pack("<HHf", 7, 4, part), struct.pack("<HHi", 5, 4, whole))
    path.write_bytes(content)
    assert read_array(f"{path}:{name}").item() == complex(2**24 + 1, -(2**30) - 1)
    io.savemat(path, {"Z": Z})
    assert read_array(str(path)).dtype == np.complex64


def test_a_line_of_numbers_is_a_vector(saved):
    assert read_array(saved("3,4,5.5"), vector=3).shape == read_array(saved("3\n4\n5.5"), vector=3).shape == (3,)


def test_matlab(tmp_path):
    path = tmp_path / "data.mat"
    io.savemat(path, {"S": sparse.csc_array(CLEAN), "F": np.float32(CLEAN), "names": np.array(["b", "a"], object)})
    np.testing.assert_array_equal(read_array(f"{path}:S").toarray(), CLEAN)
    assert read_array(f"{path}:F").dtype == np.float32
    assert read_labels(f"{path}:names", 2).ravel().tolist() == ["b", "a"]
    with pytest.raises(InputError, match=r"several variables \(S, F, names\)"):
        read_array(str(path))
    with pytest.raises(InputError, match="no variable D"):
        read_array(f"{path}:D")


def save_v73(path, variables):
    pytest.importorskip("matio").save_to_mat(str(path), variables, version="v7.3")


@pytest.mark.parametrize("save", [io.savemat, save_v73])
def test_fields_of_a_struct_in_either_version(tmp_path, save):
    path = tmp_path / "data.mat"
    Z = np.array(CLEAN) * (1 + 2j)
    inner = {"S": sparse.csc_array(CLEAN), "names": np.array(["b", "aa", "b"], object)}
    save(path, {"A": np.array(CLEAN), "s": {"Z": Z, "inner": inner}})
    np.testing.assert_array_equal(read_array(f"{path}:A"), CLEAN)
    np.testing.assert_array_equal(read_array(f"{path}:s.Z"), Z, strict=True)
    np.testing.assert_array_equal(read_array(f"{path}:s.inner.S").toarray(), CLEAN)
    assert read_labels(f"{path}:s.inner.names", 3).ravel().tolist() == ["b", "aa", "b"]
    with pytest.raises(InputError, match=r"is a struct \(Z, inner\).*data.mat:s.Z"):
        read_array(f"{path}:s")
    with pytest.raises(InputError, match="s has no field D, only Z, inner"):
        read_array(f"{path}:s.D")


def test_version_73_as_matlab_wrote_it():
    pytest.importorskip("matio")
    path = Path(io.matlab.__file__).parent / "tests/data/testhdf5_7.4_GLNX86.mat"
    if not path.exists():
        pytest.skip("SciPy was installed without its tests.")
    np.testing.assert_allclose(read_array(str(path)), [np.arange(9) * np.pi / 4])


def test_version_73_keeps_single_precision(tmp_path):
    save_v73(tmp_path / "z.mat", {"x": np.ones(1)})
    with pytest.importorskip("h5py").File(tmp_path / "z.mat", "a") as file:
        file["z"] = np.array([[(1, 2)], [(3, 4)]], dtype=[("real", "f4"), ("imag", "f4")])
        file["z"].attrs["MATLAB_class"] = np.bytes_("single")
    np.testing.assert_array_equal(read_array(f"{tmp_path / 'z.mat'}:z"), np.complex64([[1 + 2j, 3 + 4j]]), strict=True)


def test_version_73_past_the_limit(tmp_path):
    save_v73(tmp_path / "huge.mat", {"s": {"x": np.ones(1)}})
    with pytest.importorskip("h5py").File(tmp_path / "huge.mat", "a") as file:
        file.create_dataset("s/D", (10**5, 10**5), float, chunks=True)
    with pytest.raises(InputError, match="past the limit"):
        read_array(f"{tmp_path / 'huge.mat'}:s.D")


def test_version_73_without_the_extra(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "matio", None)
    with pytest.raises(InputError, match=r"v7\.3.*\[files\].*save -v7"):
        read_array(saved(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM" + bytes(400), "new.mat"))


def test_matrix_market(saved):
    header = "%%MatrixMarket matrix coordinate"
    D = read_array(saved(f"{header} complex hermitian\n2 2 2\n1 1 3 0\n2 1 1 2\n", "D.mtx"), stays_sparse=True)
    assert D.toarray().tolist() == [[3, 1 - 2j], [1 + 2j, 0]]
    with pytest.raises(InputError, match="truncated"):
        read_array(saved(f"{header} real general\n2 2 2\n1 1 3\n", "D.mtx"))
    with pytest.raises(InputError, match="past the limit"):
        read_array(saved(f"{header} real general\n2 2 {2**40}\n1 1 3\n", "D.mtx"))


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        (" (1.5+2j)  (0.0+-1j)\n (3+0j)  (4-0j)\n", [[1.5 + 2j, -1j], [3, 4]]),  # NumPy
        (",0,1\n0,(1.5+2j),-1j\n1,(3+0j),(4+0j)\n", [[1.5 + 2j, -1j], [3, 4]]),  # pandas
        ("1.5+2i,0-1i\n3,4\n", [[1.5 + 2j, -1j], [3, 4]]),  # Octave and R
        ("a,b\nTrue,1.5\nFalse,2\n", [[1, 1.5], [0, 2]]),
        ('"a" "b"\n"x" TRUE FALSE\n"y" FALSE TRUE\n', [[1, 0], [0, 1]]),
    ],
)
def test_complex_and_boolean_text(saved, text, numbers):
    assert read_array(saved(text)).tolist() == numbers


@pytest.mark.parametrize("row", ["{0},{1!r},{2!r}", "r{0}; {1!r}; {2!r};;", '{0}, "{1!r}", {2!r}'])
def test_a_file_of_many_chunks(saved, rng, row):
    numbers = rng.normal(size=(10_000, 2))
    lines = [row.replace("!r", "").replace("r{0}", "{0}").format("", "a", "b")]
    lines += [row.format(i, *pair) for i, pair in enumerate(numbers.tolist())]
    table = read_table(saved("\n".join(lines)))
    np.testing.assert_array_equal(table.array, numbers)
    assert len(table.row_names) == len(numbers)
    faults = {"line 9001, column 3 is missing": row.format(0, 1, np.nan), "line 9001 has": lines[1] * 2}
    for message, fault in faults.items():
        with pytest.raises(InputError, match=message):
            read_table(saved("\n".join([*lines[:9000], fault, *lines[9000:]])))


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat"])
def test_truncated_files(tmp_path, name):
    path, array = tmp_path / name, np.ones((50, 50))
    {"a.npy": np.save, "a.npz": np.savez, "a.mat": lambda path, A: io.savemat(path, {"A": A})}[name](path, array)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="truncated"):
        read_array(str(path))


def test_sizes_past_the_limit(tmp_path):
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive, archive.open("D.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    io.savemat(tmp_path / "huge.mat", {"D": sparse.csc_array((10**5, 10**5))})
    for name in ("huge.npz", "huge.mat"):
        with pytest.raises(InputError, match="past the limit"):
            read_array(str(tmp_path / name))


@pytest.mark.parametrize(("save", "name"), [(np.save, "a.npy"), (np.savez, "a.npz")])
def test_nothing_is_unpickled(tmp_path, save, name):
    save(tmp_path / name, np.array([{}], dtype=object))
    with pytest.raises(InputError, match="plain array"):
        read_array(str(tmp_path / name))
