import re
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from changegate.embedded.tools import find_program
from changegate.errors import Unavailable
from tests.repo.making import make_repo

ROOT = Path(__file__).parents[2]
STEPS = YAML().load(ROOT / "action.yml")["runs"]["steps"]


def test_the_documented_workflow_passes_actionlint_with_the_action(tmp_path):
    try:
        actionlint = find_program("actionlint", "actionlint")
    except Unavailable as error:
        pytest.skip(str(error))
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
    assert [step["name"] for step in STEPS if "run" in step and "${{" not in step["run"]] == [
        step["name"] for step in STEPS if "run" in step
    ]
