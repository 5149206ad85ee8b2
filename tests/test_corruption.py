"""Hundreds of damaged inputs: each gets its answer or a message, and none a traceback."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import as_json, jaxvir
from PIL import Image
from test_data import CLEAN, lab
from test_reader import PICTURE, SAME_PICTURE


def spoilt(content, rng):
    """Cut short, or with a few bytes changed, most often in the header."""
    if rng.random() < 0.4 or not content:
        return content[: rng.integers(max(len(content), 1))]
    changed = np.frombuffer(content, np.uint8).copy()
    places = rng.integers(min(len(content), rng.choice([64, 300, 2**40])), size=rng.integers(1, 9))
    changed[places] = rng.integers(256, size=len(places))
    return changed.tobytes()


def predict_spoilt(originals, copies, fitted):
    rng = np.random.default_rng(0)
    Path("spoilt").mkdir()
    for original in originals:
        for number in range(copies):
            Path(f"spoilt/{number}-{original.name}").write_bytes(spoilt(original.read_bytes(), rng))
    rows = as_json("predict", "spoilt", "--checkpoints", fitted, "--method", "finetune", code=1)
    assert len(rows) == copies * sum(original.suffix != ".emi" for original in originals)  # its .ser stands for it
    assert all(row["note"] if row["label"] == "" else 0 <= row["confidence"] <= 1 for row in rows)


@pytest.mark.filterwarnings("ignore")
def test_images(fitted, tmp_path):
    for name, write in (SAME_PICTURE | {"a.jpg": Image.fromarray(PICTURE).save}).items():
        write(tmp_path / name)
    predict_spoilt(sorted(tmp_path.iterdir()), 15, fitted)


@pytest.mark.filterwarnings("ignore")
def test_real_instruments_files(fitted, real_data):
    predict_spoilt(sorted((real_data / "microscope_files").iterdir()), 6, fitted)


def test_tables():
    rng, table = np.random.default_rng(0), Path(lab(2), "labels.csv")
    picks = "file,label,x,y\na/0.tif,a,3,4.5\nb/0.tif,b,7,8\n"
    for text in [CLEAN.replace("Ö", "O"), picks] * 40:
        table.write_bytes(bytes(byte % 128 for byte in spoilt(text.encode(), rng)))
        result = jaxvir("download", "--data", table, code=None)
        assert "images in" in result.stdout or "Error: " in result.stderr


def test_checkpoints_give_the_right_answer_or_a_message(simulated):
    jaxvir("fit", "--data", simulated, "--method", "ecoc", "--features", "moments")
    image, rng = simulated / "wheel/000.tif", np.random.default_rng(0)
    expected = jaxvir("predict", image).stdout
    shutil.move("checkpoints", "intact")
    for _ in range(80):
        shutil.rmtree("checkpoints", ignore_errors=True)
        shutil.copytree("intact", "checkpoints")
        victim = rng.choice([path for path in sorted(Path("checkpoints").glob("[!.]*/**/*")) if path.is_file()])
        victim.unlink() if rng.random() < 0.2 else victim.write_bytes(spoilt(victim.read_bytes(), rng))
        result = jaxvir("predict", image, code=None)
        assert result.stdout == expected or (result.exit_code == 1 and "damaged" in result.stderr), victim
