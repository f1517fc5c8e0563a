import numpy as np
import pytest

from geomdrcn.model.file import load_model
from tests.rasters import ROOT, picture, write


@pytest.fixture(autouse=True)
def with_workflows(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "workflows")


@pytest.mark.parametrize(("most", "count"), [(100, 13), (5, 5)])
def test_unlabelled_squares_lie_whole_within_their_picture(tmp_path, most, count):
    from squares import unlabelled

    # The labels give this file 0.52 m pixels, so a window is 151 of them: the picture is 4 windows by 3.
    rows, columns = np.mgrid[:452, :603]
    (tmp_path / "scenes").mkdir()
    write(tmp_path / "scenes/texas.tif", np.stack([columns // 3, rows // 3, 0 * rows + 99]).astype(np.uint8))
    squares = unlabelled("texas", tmp_path, 1.4, most)
    assert len({square.name for square in squares}) == count
    for square in squares:
        window = square.window(square.side).astype(int)
        assert window[-1, -1, :2] - window[0, 0, :2] == pytest.approx([50, 50], abs=1)  # a mirrored part would be less


def test_kernel_fit_learns_classes_that_no_line_parts_whatever_the_units():
    from guesses import kernel_fit

    points = np.random.default_rng(0).normal(size=(700, 2)).astype(np.float32)
    labels, features = (points.prod(axis=1) > 0).astype(int), points * np.float32([1000, 0.01])
    fitted = kernel_fit(features[:500], np.eye(2, dtype=np.float32)[labels[:500]], features[500:])
    assert np.mean(fitted.argmax(axis=1) == labels[500:]) > 0.93


def test_guesses_are_fresh_windows_whose_chances_take_in_the_advice(tmp_path):
    from guesses import Draw, guessed
    from squares import Square

    (tmp_path / "scenes").mkdir()
    write(tmp_path / "scenes/texas.tif", picture(600, 600))
    model, known = load_model("aerial"), [Square(0, "texas", "", np.empty(0), 0)]
    silent, advised = (
        guessed(model, known, tmp_path, Draw(1, 12, 0.5, seed), lambda squares, say=say: say * np.eye(9)[8])
        for seed, say in ((0, 0), (1, 1.5))
    )
    assert len(silent) == len(advised) == 6
    assert not {guess.name for guess in silent} & {guess.name for guess in advised}
    assert 8 not in {guess.label for guess in silent}
    for guess in advised:
        assert guess.label == 8
        assert guess.target(9).sum() == pytest.approx(1)
