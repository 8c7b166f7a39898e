"""Tables as people save them."""

import csv
import gzip
import hashlib
import io
import re
import threading
import time
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import testonce
from testonce.base import download, paths
from testonce.base.errors import UserError
from testonce.table import delimited, quoting, spelling
from tests.support import Project, scratch, table

FRAME = table(120, messy=True)
CLEAN = FRAME.to_csv(index=False)
STABLE = {"split.method": "stable", "split.key": ["a", "b", "c", "colour", "born"]}
HEADER, _, BODY = CLEAN.partition("\n")


def saved(**options):
    return FRAME.to_csv(index=False, **options)


def binary(method, frame=FRAME, **options):
    buffer = io.BytesIO()
    getattr(frame, method)(buffer, index=False, **options)
    return buffer.getvalue()


FORMS = {
    "semicolons.csv": saved(sep=";"),
    "tabs.tsv": saved(sep="\t"),
    "decimal commas.csv": saved(sep=";", decimal=","),
    "quoted decimal commas.csv": saved(decimal=","),
    "quotes.csv": saved(quoting=csv.QUOTE_ALL),
    "spaced quotes.csv": saved(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "mark.csv": "\ufeff" + CLEAN,
    "windows.CSV": CLEAN.replace("\n", "\r\n"),
    "old mac.csv": CLEAN.replace("\n", "\r"),
    "no last line end.csv": CLEAN.strip(),
    "spaces.csv": CLEAN.replace(",", " , "),
    "capitals.csv": HEADER.upper() + "\n" + BODY.replace("red", "RED", 5),
    "reversed.csv": FRAME.iloc[:, ::-1].to_csv(index=False),
    "empty rows.csv": CLEAN.replace("\n", "\n\n,,,,,\n  \n", 3) + "\n\n",
    "empty columns.csv": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "commas after rows.csv": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "title.csv": "Results, 2026\n\n" + CLEAN,
    "padded title.csv": "Results,,,,,\n,,,,,\n" + CLEAN,
    "tokens.csv": saved(na_rep="NA"),
    **{
        f"dates {at}.csv": saved(date_format=each)
        for at, each in enumerate(
            ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT%H:%M:%SZ"]
        )
    },
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.tsv.gz": gzip.compress(saved(sep="\t").encode()),
    "table.parquet": binary("to_parquet"),
    "table.xlsx": binary("to_excel", startrow=2, startcol=1),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return scratch(tmp_path_factory.mktemp("clean"), CLEAN, STABLE).stages()


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_test_hash_and_metrics(lab, clean, name):
    found = lab(FORMS[name], STABLE, name=name).stages()
    assert found.parts.digests == clean.parts.digests
    assert found.metrics("validation") == clean.metrics("validation")


def read(lab, text, settings=None, name="table.csv"):
    project = lab(text, settings, name=name).stages("fetch")
    (project / paths.TABLE).rename(project / paths.TRAIN)
    return testonce.load_rows("train", project.path)


def test_values_are_those_that_pandas_reads(lab):
    pd.testing.assert_frame_equal(read(lab, CLEAN), FRAME, check_dtype=False)


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        (['"1,234.5"', "7"], {}, [1234.5, 7]),
        (['"1.234,5"', "7"], {}, [1234.5, 7]),
        (['"1,234"', "7"], {"data.decimal": ","}, [1.234, 7]),
        (["$5", "-$2.50", "12%"], {}, [5, -2.5, 0.12]),
        (['"(1,234.50)"', "$(7)", "($2)", " $-  ", "12.5-"], {}, [-1234.5, -7, -2, 0, -12.5]),
        (['"1.234,50-"', "5-", "3"], {}, [-1234.5, -5, 3]),
        (["(15)", "(5)", "3"], {}, [-15, -5, 3]),
        (["(5.00) €", "(6.00) €"], {}, [-5, -6]),
        (["$ -", "0", "($1)"], {"data.missing": ["$ -"]}, [None, 0, -1]),
        (['"(3,3)"', '"(1,70)"'], {}, ["(3,3)", "(1,70)"]),
        (["(02)", "(07)"], {}, ["(02)", "(07)"]),
        (["0-64", "65-"], {}, ["0-64", "65-"]),
        (["(15)", "3"], {"data.categorical": ["x"]}, ["(15)", "3"]),
        (["a", "NULL", "null"], {"data.missing": [None]}, ["a", None, None]),
        (["007", "12"], {}, ["007", "12"]),
        (
            ["12345678901234567890", "12345678901234567891"],
            {},
            ["12345678901234567890", "12345678901234567891"],
        ),
        (["None", "NA", "a"], {}, ["None", None, "a"]),
        (["NA", "ZA"], {"data.missing": []}, ["NA", "ZA"]),
        (["-999.0", "3"], {"data.missing": [-999]}, [None, 3]),
        (["TRUE", "false"], {}, [True, False]),
        (["1", "2", "3+"], {"data.categorical": ["x"]}, ["1", "2", "3+"]),
        (['5" pipe', '"a\n""b"""'], {}, ['5" pipe', 'a\n"b"']),
        (["01/02/2024"], {"data.date_format": "%d/%m/%Y"}, [pd.Timestamp("2024-02-01")]),
    ],
)
def test_cells(lab, cells, settings, expected):
    found = read(lab, "x,y\n" + "".join(f"{cell},1\n" for cell in cells), settings).x
    assert [None if pd.isna(each) else each for each in found] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            "x,y\n1,1\n\n2,2\nabout 3,3\n",
            'row 5: column "x" holds numbers, but here it is "about 3"',
        ),
        ("x,y\n2.1,1\n(2),1\n", 'but here it is "(2)"'),
        ("x,y\n1,1\n10-,1\n", 'but here it is "10-"'),
        ("x,y\n1,1\n2,inf\n", 'row 3: column "y" holds inf'),
        ("x,y\n1,a\n2,b\n", "set data.task to classification"),
        ("x,y\n01/02/2024,1\n03/04/2024,2\n", "set data.date_format"),
        ("x,y\n30/01/2024,1\n31/02/2024,2\n15/03/2024,2\n", 'row 3: column "x" holds dates'),
        ("x,y\n30/01/2024,1\n15/03/24,2\n16/03/2024,2\n", 'row 3: column "x" holds dates'),
        ('x,y\n"1,234",1\n', "set data.decimal"),
        ("x;y\n923;1\n5.750;2\n", "set data.decimal"),
        ("x,y\n1,1\n2,2\n3\n4,4\n", "row 4: it has 1 cells"),
        ('x,y\na,1\n"b,2\nc,3\n', "row 3: a quote is never closed"),
        ("x,y\na,1\nb,2\nTotal,3\n", "holds totals"),
        ("x,y\n" + "a,2.33\n" * 30 + ",69.93\n", '"y" is the sum of the other rows'),
        ("x,X,y\n1,2,3\n", '2 columns are called "x"'),
        ("x,y\n", "it has no rows"),
        ("x,y\n1,\n", 'no row has a value in "y"'),
        ("\n \n", "it is empty"),
        ("1,2\n3,4\n", "column_1 to column_2"),
        ("x,y\né,1\n".encode("cp1252"), "data.encoding"),
        ("x,y\na,1\n".encode("utf-16"), "data.encoding"),
        (",".join(f"x{at}" for at in range(25_000)) + ",y\n", "the limit is 25,000"),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_a_fault_is_named(lab, content, message):
    with pytest.raises(UserError, match=re.escape(message)):
        lab(content).stages("fetch")


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.csv.gz"])
def test_a_file_that_is_not_what_its_name_says(lab, name):
    with pytest.raises(UserError, match=name):
        lab(CLEAN, name=name).stages("fetch")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding_is_read(lab, encoding):
    assert read(lab, "é,y\nç,1\n".encode(encoding), {"data.encoding": encoding})["é"][0] == "ç"


def test_a_stray_word_in_the_millionth_row_is_named(lab):
    with pytest.raises(UserError, match=r'row 1000001: .* "oops"'):
        lab("x,y\n" + "1.5,2.5\n" * 999_999 + "oops,1\n").stages("fetch")


def test_a_column_that_starts_empty_may_hold_text(lab):
    assert read(lab, "x,y\n" + ",1\n" * 200_000 + "late,1\n").x.iloc[-1] == "late"


def test_rows_without_a_target_are_counted(lab, capsys):
    assert len(read(lab, "x,y\n1,1\n2,\n,\n3,NA\n")) == 1
    assert "left out 2 rows without a target" in capsys.readouterr().out


def test_parquet_types_are_read_as_their_text_would_be(lab):
    short = (
        np.random.default_rng(0).normal(size=2000) * 10.0 ** np.resize(range(-8, 5), 2000)
    ).astype(np.float32)
    frame = pd.DataFrame({"x": short, "y": 1.5, "wait": pd.to_timedelta(90, "min")})
    found = read(lab, binary("to_parquet", frame), name="a.parquet")
    assert list(found.x) == [float(str(each)) for each in short]
    assert set(found.wait) == {5400}


def test_a_sheets_true_numbers_are_not_reread_because_of_one_typed_cell(lab):
    frame = pd.DataFrame({"x": [2.132, 3.456, "2,5"], "y": 1.5})
    with pytest.raises(UserError, match='here it is "2,5"'):
        read(lab, binary("to_excel", frame), name="a.xlsx")
    assert list(read(lab, binary("to_excel", frame), {"data.decimal": ","}, name="a.xlsx").x) == [
        2.132,
        3.456,
        2.5,
    ]


def test_day_counts_are_dates_only_in_a_column_called_one(lab):
    header = "order date,valid_to_date,candidate_salary,sales_to_date,y\n"
    found = read(lab, header + "45322," * 4 + "1\n")
    assert list(found.iloc[0])[:4] == [pd.Timestamp("2024-01-31")] * 2 + [45322] * 2


@pytest.mark.parametrize(
    "targets", [[1, 2, 3], [0] * 50, [0, 1, 0, 1], [2**at for at in range(20)]]
)
def test_a_last_target_that_is_the_sum_by_chance_is_no_total(lab, targets):
    assert list(read(lab, "x,y\n" + "".join(f"a,{each}\n" for each in targets)).y) == targets


def test_a_sheets_durations_are_seconds(lab):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["dt", "y"])
    for cell in (timedelta(hours=7), None, timedelta(hours=10), datetime(2000, 1, 1, 6).time()):
        book.active.append([cell, 1.5])
    book.save(buffer)
    found = read(lab, buffer.getvalue(), name="a.xlsx")["dt"]
    np.testing.assert_array_equal(found, [25_200, np.nan, 36_000, 21_600])


def test_a_first_row_of_exponents_is_no_header(lab):
    text = "-7.0e-01,1.0e+00\n2.5e-01,2.0e+00\n"
    assert list(read(lab, text, {"data.target": "column_2"}).column_1) == [-0.7, 0.25]


def test_a_file_without_a_header(lab):
    text = "|a stray line\n39, State-gov, 1\n50, ?, 0\n"
    assert list(read(lab, text, {"data.target": "column_3"}).column_1) == [39, 50]
    assert list(read(lab, text, {"data.header": ["age", "job", "y"]}).job.isna()) == [False, True]


def test_two_sheets_that_fit_are_not_guessed_between(lab):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as book:
        FRAME.to_excel(book, sheet_name="old", index=False)
        FRAME[:7].to_excel(book, sheet_name="new", index=False)
    with pytest.raises(UserError, match=r"data\.sheet"):
        read(lab, buffer.getvalue(), name="a.xlsx")
    assert len(read(lab, buffer.getvalue(), {"data.sheet": "New"}, name="a.xlsx")) == 7


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_quoted_line_ends_survive_being_cut_into_blocks(lab, monkeypatch, line_end):
    random = np.random.default_rng(0)
    texts = [
        "x" + "".join(random.choice(list('a,"\n'), random.integers(40))) + "x"
        for _ in range(12_000)
    ]
    frame = pd.DataFrame({"x": texts, "y": np.arange(len(texts)) + 0.5})
    monkeypatch.setattr(delimited, "BLOCK", 4099)
    found = read(lab, frame.to_csv(index=False, lineterminator=line_end))
    assert list(found.x) == texts and list(found.y) == list(frame.y)


@given(st.lists(st.text('a,"\n', max_size=30), min_size=20, max_size=20))
def test_a_block_ends_where_pythons_reader_ends_a_row(texts):
    for text in texts:
        lines, ends = io.StringIO(text + "\0", newline=""), [0]  # no row ends with the text
        ends += [lines.tell() for _ in csv.reader(lines)]
        assert quoting.Quoting(",").last_row_end(text.encode(), True) == ends[-2], text


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_rows_keep_their_numbers_in_every_piece_of_a_block(lab, line_end):
    rows = ["x,y", *(f"{'a' * (at % 7)}b,{at}.5" for at in range(90_000))]
    assert list(read(lab, line_end.join([*rows, ""])).y) == [at + 0.5 for at in range(90_000)]
    with pytest.raises(UserError, match="row 70001: it has 3 cells"):
        read(lab, line_end.join([*rows[:70_000], "a,1,1", *rows[70_000:], ""]))


def test_a_row_may_be_longer_than_a_piece(lab):
    long = "a" * 3 * delimited.PIECE
    found = read(lab, "x,y\n" + "b,1.5\n" * 100 + f"{long},2.5\nc,3\n")
    assert list(found.x[-2:]) == [long, "c"] and list(found.y[-2:]) == [2.5, 3]


@given(st.integers(-(10**12), 10**12), st.sampled_from(",' "), st.sampled_from(["", "$", "€ "]))
def test_typed_amounts_are_the_numbers_that_they_spell(cents, group, currency):
    digits = f"{abs(cents) // 100:,}.{abs(cents) % 100:02}".replace(",", group)
    cell = "-" * (cents < 0) + currency + digits
    for decimal, text in ((".", cell), (",", cell.translate(str.maketrans(",.", ".,")))):
        assert spelling.is_number(text, decimal)
        found = spelling.numbers(pa.array([text, f"{text}%", f"{text}x", None]), decimal)
        assert found.to_pylist() == [cents / 100, cents / 10_000, None, None]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_a_date_that_means_missing_is_missing_in_every_format(lab, name):
    frame = pd.DataFrame({"x": pd.to_datetime(["1970-01-01 00:00", "2024-05-06 07:00"]), "y": 1.5})
    content = frame if name == "a.csv" else binary(f"to_{name[2:]}".replace("xlsx", "excel"), frame)
    found = read(lab, content, {"data.missing": ["1970-01-01"]}, name)
    assert list(found.x.isna()) == [True, False]


@pytest.fixture
def server(monkeypatch):
    """Answers as its `script` says, and after that with the table."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = self.server.script.pop(0) if self.server.script else 200
            if answer == "silence":
                return time.sleep(0.6)
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Length", str(len(CLEAN)))
            self.end_headers()
            self.wfile.write(CLEAN.encode()[: 100 if answer == "half" else None])

        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CLEAN)))
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setattr(download, "PAUSES", (0, 0))
    monkeypatch.setattr(download, "TIMEOUT", 0.4)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as found:
        found.script, found.url = [], f"http://127.0.0.1:{found.server_port}/table.csv"
        threading.Thread(target=found.serve_forever, args=(0.01,), daemon=True).start()
        yield found
        found.shutdown()


@pytest.mark.parametrize("script", [[], [503, "half"], ["silence"]])
def test_a_download_is_tried_again(lab, server, script):
    server.script += script
    checksum = hashlib.sha256(CLEAN.encode()).hexdigest()
    assert len(read(lab, "", {"data.source": server.url, "data.sha256": checksum})) == len(FRAME)


@pytest.mark.parametrize(
    ("script", "settings", "message"),
    [
        ([404], {}, "answered 404"),
        (["half"] * 3, {}, "could not be downloaded"),
        ([], {"data.sha256": "a" * 64}, "SHA-256"),
    ],
)
def test_a_bad_download_is_refused(lab, server, script, settings, message):
    server.script += script
    with pytest.raises(UserError, match=message):
        lab("", {"data.source": server.url} | settings).stages("fetch")


def test_init_keeps_a_copy_of_a_url(server, tmp_path):
    Project(tmp_path).run(f"testonce init p --data {server.url} --target y")
    assert (tmp_path / "p/data/table.csv").read_text() == CLEAN


def test_a_url_works_under_dvc(ready, server):
    ready.set({"data.source": server.url}).run("dvc repro evaluate")
    assert sum(ready.parts.rows.values()) == len(FRAME)
