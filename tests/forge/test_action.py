import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.repo.making import make_repo
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
STEPS = YAML().load(ROOT / "action.yml")["runs"]["steps"]


def test_the_documented_workflow_passes_actionlint_with_the_action(tmp_path):
    actionlint = program("actionlint", "actionlint")
    workflow = re.search(r"```yaml\n(on:.*?)```", (ROOT / "docs/pull-requests.md").read_text(), re.S)[1]
    files = {
        "action.yml": (ROOT / "action.yml").read_text(),
        ".github/workflows/check.yml": workflow.replace("OWNER/changegate@REF", "./"),
    }
    linted = subprocess.run(
        [actionlint], cwd=make_repo(tmp_path / "repo", files), capture_output=True, text=True
    )
    assert linted.returncode == 0, linted.stdout + linted.stderr


def test_no_input_is_spliced_into_a_script():
    scripts = [step["run"] for step in STEPS if "run" in step]
    assert scripts and not any("${{" in script for script in scripts)


@pytest.mark.parametrize(
    ("style", "shown_in", "begins"), [("github", "log", "::error"), ("markdown", "summary", "## changegate")]
)
def test_the_check_step_fails_on_a_breaking_migration_whatever_its_name(tmp_path, style, shown_in, begins):
    (tmp_path / "changegate").symlink_to(sys.prefix)
    work = shutil.copytree(ROOT / "examples/warehouse", tmp_path / "work")
    (work / "changegate.yaml").unlink()
    name = "--json $(touch ran).sql"
    (work / "change.sql").rename(work / name)
    inputs = {"FILES": f"{name}\n", "CATALOG": "catalog.json", "DIALECT": "", "REPO": "repo", "FORMAT": style}
    runner = {"RUNNER_TEMP": str(tmp_path), "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    with (tmp_path / "log").open("w") as log:
        script = ["bash", "-eo", "pipefail", "-c", STEPS[-1]["run"]]
        step = subprocess.run(script, cwd=work, env=os.environ | inputs | runner, stdout=log)

    assert step.returncode == 1 and not (work / "ran").exists()
    shown = (tmp_path / shown_in).read_text()
    assert shown.startswith(begins) and "breaking_change" in shown
