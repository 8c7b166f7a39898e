import io

import numpy as np
import pandas as pd
import pytest

import testonce
from tests import oracle
from tests.support import table

FRAME = table(classes=3, messy=True, parts=True).assign(id=[f"{at:04}" for at in range(300)])


@pytest.fixture
def project(lab):
    return lab(FRAME, {"split.key": ["id"], "data.drop": ["id"]}).stages()


def predict(project, frame, **options):
    frame.to_csv(project / "new.csv", index=False, **options)
    return pd.read_csv(
        io.StringIO(project.run("testonce predict new.csv 2> log")), dtype={"id": str}
    )


def test_the_command_and_python_agree_with_scikit_learn(project):
    plain = FRAME.drop(columns="id")
    expected = oracle.predicted(plain[plain.part == "train"], plain, project.params).T
    new = (
        FRAME.drop(columns=["y", "part"])
        .iloc[::-1, ::-1]
        .assign(extra="x")
        .rename(columns=str.upper)
        .rename(columns={"ID": "id"})
    )
    found, model = (
        predict(project, new, sep=";", decimal=",", date_format="%d/%m/%Y"),
        testonce.load_model(project.path),
    )
    assert list(found) == ["id", "prediction", *(f"probability_class {at}" for at in range(3))]
    assert list(found.id) == list(new.id)
    np.testing.assert_allclose(found.iloc[::-1, 2:], expected, atol=1e-6)
    np.testing.assert_allclose(model.predict_proba(FRAME), expected, atol=1e-6)
    assert list(model.predict(new)) == list(found.prediction) and model.predict(new).index.equals(
        new.index
    )
    assert len(model.predict(FRAME[:0])) == 0


def test_a_new_category_is_other_and_is_counted(project):
    found = predict(project, FRAME.iloc[[0, 0]].assign(colour=["pink", "teal"]))
    assert found.iloc[0].equals(found.iloc[1])
    assert '2 rows had a value in "colour"' in (project / "log").read_text()


def test_a_first_blank_gets_the_training_mean(project):
    model, mean = testonce.load_model(project.path), FRAME.a[FRAME.part == "train"].mean()
    expected = model.predict_proba(FRAME[:1].assign(a=mean))
    for blank in (np.nan, None, "", pd.array([None], "Int64")):
        np.testing.assert_allclose(model.predict_proba(FRAME[:1].assign(a=blank)), expected)
    assert (
        len(predict(project, FRAME[:2].assign(a=None, b=None, c=None, colour=None, born=None))) == 2
    )


def test_faults_are_named_and_lose_nothing(project):
    with pytest.raises(testonce.UserError, match='needs the column "b"'):
        testonce.load_model(project.path).predict(FRAME.drop(columns="b"))
    FRAME.assign(a=FRAME.a.where(FRAME.index != 8, "many")).to_csv(project / "new.csv", index=False)
    (project / "out.csv").write_text("earlier")
    assert 'row 10: column "a"' in project.run("testonce predict new.csv -o out.csv", ok=False)
    assert (project / "out.csv").read_text() == "earlier"
    assert "is the input" in project.run("testonce predict new.csv -o new.csv", ok=False)


@pytest.mark.parametrize("labels", [[0, 1], [-1, 2.5], [False, True], ["None", "-"]])
def test_predictions_are_in_the_targets_own_labels(lab, labels):
    frame = table(classes=2).assign(
        y=lambda each: each.y.map({"class 0": labels[0], "class 1": labels[1]})
    )
    project = lab(frame, {"data.task": "classification"}).stages()
    assert (testonce.load_model(project.path).predict(frame) == frame.y).mean() > 0.75
    found = pd.read_csv(
        io.StringIO(project.run("testonce predict table.csv")), keep_default_na=False
    )
    assert (found.prediction == frame.y).mean() > 0.75


def test_formulas_stay_text_in_csv(project):
    ids = ["=1+1", "@SUM(A1)", "-2+3", "+cmd", "-5", "-"]
    assert (
        list(predict(project, FRAME[:6].assign(id=ids)).id)
        == [f"'{each}" for each in ids[:4]] + ids[4:]
    )
    project.run("testonce predict new.csv -o out.parquet")
    assert list(pd.read_parquet(project / "out.parquet").id) == ids


def test_a_file_without_a_header_like_the_training_table(lab):
    frame = table()
    project = lab(frame.to_csv(index=False, header=False), {"data.target": "column_4"}).stages()
    whole, less = (
        predict(project, each, header=False) for each in (frame, frame.drop(columns="y"))
    )
    assert whole.equals(less) and whole.prediction.corr(frame.y) > 0.8


def test_rows_are_handed_out_but_never_the_test_rows(project):
    expected = FRAME[FRAME.part == "validation"].reset_index(drop=True)
    pd.testing.assert_frame_equal(
        testonce.load_rows("validation", project.path), expected, check_dtype=False
    )
    with pytest.raises(testonce.UserError, match="not handed out"):
        testonce.load_rows("test", project.path)


def test_a_row_of_missing_values_is_predicted_and_an_empty_one_is_counted(lab):
    project = lab(table()[["a", "y"]]).stages()
    pd.DataFrame({"a": [1, None, 3]}).to_parquet(project / "new.parquet")
    assert project.run("testonce predict new.parquet").count("\n") == 4
    assert (
        project.run(
            "printf 'a\\n1\\nNA\\n\\n3\\n' > new.csv && testonce predict new.csv 2> log"
        ).count("\n")
        == 4
    )
    assert "skipped 1 empty row" in (project / "log").read_text()


def test_the_training_files_decimal_comma_is_not_forced_on_another(lab):
    project = lab(table().to_csv(index=False, sep=";", decimal=","), {"data.decimal": ","}).stages()
    (project / "new.csv").write_text("a,b,c\n1.125,52.375,3\n")
    assert "data.decimal" in project.run("testonce predict new.csv", ok=False)
    expected = testonce.load_model(project.path).predict(pd.read_csv(project / "new.csv")).item()
    assert float(
        project.run("testonce predict new.csv -S data.decimal=.").split()[1]
    ) == pytest.approx(expected)


def test_nor_is_its_decimal_point_on_a_file_with_semicolons(lab):
    project = lab(table(), {"data.decimal": "."}).stages()

    def predicted(text, options="", ok=True):
        (project / "new.csv").write_text(text)
        return project.run(f"testonce predict new.csv {options}", ok=ok)

    small, large = (predicted(f"a,b,c\n{a},52,3\n") for a in ("1.125", '"1,125"'))
    assert large == predicted("a,b,c\n1125,52,3\n") != small
    assert predicted("a;b;c\n1.125;52;3\n") == predicted("a;b;c\n1,125;52,0;3\n") == small
    assert "data.decimal" in predicted("a;b;c\n1,125;52;3\n", ok=False)
    assert predicted("a;b;c\n1,125;52;3\n", "-S data.decimal=.") == large


def test_a_file_may_have_missing_values_of_its_own(project):
    expected = predict(project, FRAME[:3].assign(a=None))
    FRAME[:3].assign(a=["-", -999, "NA"]).to_csv(project / "new.csv", index=False)
    assert "with -S" in project.run("testonce predict new.csv", ok=False)
    project.run("""testonce predict new.csv -o out.csv -S 'data.missing=["-", -999]'""")
    assert pd.read_csv(project / "out.csv", dtype={"id": str}).equals(expected)


def test_periods_do_not_pass_for_days(project):
    periods = FRAME.assign(born=FRAME.born.dt.to_period("D"))
    for frame in (periods, periods.astype({"born": "category"})):
        with pytest.raises(testonce.UserError, match="to_timestamp"):
            testonce.load_model(project.path).predict(frame)
    periods.to_parquet(project / "new.parquet")
    assert "to_timestamp" in project.run("testonce predict new.parquet", ok=False)


def test_the_output_may_be_a_link_or_a_pipe_and_the_input_may_not(project):
    expected = project.run("testonce predict table.csv")
    project.run(
        "touch real.csv && ln -s real.csv link.csv && testonce predict table.csv -o link.csv"
    )
    assert (project / "link.csv").is_symlink() and (project / "real.csv").read_text() == expected
    project.run("echo cached > real.csv && chmod a-w real.csv")
    project.run("testonce predict table.csv -o link.csv")
    assert (project / "real.csv").read_text() == "cached\n"
    piped = "mkfifo pipe && { timeout 60 cat pipe & testonce predict table.csv -o pipe; wait; }"
    assert project.run(piped) == expected and (project / "pipe").is_fifo()
    assert "a folder or a pipe" in project.run("testonce predict pipe", ok=False)
    assert "as .ods" in project.run("testonce predict table.csv -o out.ods", ok=False)


def test_a_number_that_is_no_date_is_named(project):
    with pytest.raises(testonce.UserError, match="the number 20240301"):
        testonce.load_model(project.path).predict(FRAME[:1].assign(born=20240301))


def test_codes_that_were_read_as_numbers_are_still_known(lab, capsys):
    codes = np.resize(["02134", "00501", "90210", "007", "07"], 300)
    frame = table().assign(zip=codes, y=lambda each: each.y + np.resize([0, 5, 10, 15, 20], 300))
    project = lab(frame).stages()
    model, reread = testonce.load_model(project.path), pd.read_csv(project / "table.csv")
    expected = model.predict(frame[:3])
    assert list(reread.zip[:3]) == [2134, 501, 90210]
    np.testing.assert_allclose(model.predict(reread[:3]), expected)
    np.testing.assert_allclose(model.predict(reread[:3].astype(float)), expected)
    for again in (reread[:3], reread[:3].astype(float)):
        np.testing.assert_allclose(predict(project, again).prediction, expected)
    assert "does not know" not in capsys.readouterr().err
    model.predict(reread[3:4])  # 7 may be either of two
    assert "does not know" in capsys.readouterr().err
