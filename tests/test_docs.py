import re
import shlex
import shutil
from pathlib import Path

from conftest import jaxvir

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_manuals_commands_and_code_run(simulated):
    shutil.copytree(simulated, "my-images")
    shutil.copytree(simulated / "wheel", "new-images")
    for page in ("training.md", "reading-results.md", "formats.md"):
        for line in "".join(blocks("console", page)).splitlines():
            jaxvir(*shlex.split(line)[1:])
    for line in "".join(blocks("console", "teaching.md")).splitlines():
        jaxvir(*shlex.split(line)[1:])
    (code,) = blocks("python", "python-api.md")
    exec(code, scope := {})
    assert scope["answer"].row()["label"] == "wheel"
    assert Path("report/evaluation.html").exists()


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)
