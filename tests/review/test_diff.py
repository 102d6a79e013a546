"""The diff is what an approver reads, so git must turn it into exactly the planned bytes."""

import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from changegate.model.plan import FileChange
from changegate.review.diff import unified_diff

LINES = st.sampled_from([b"a\n", b"b\n", b"\n", b"c\r\n", b"--- a\n", b"\\ d\n", b"e\rf\n", b"same\n" * 300])
FILES = st.builds(
    lambda lines, end: b"".join(lines) + end, st.lists(LINES, max_size=12), st.sampled_from([b"", b"z"])
)


@settings(max_examples=150)
@given(FILES, FILES)
def test_git_applies_the_diff_to_give_the_planned_bytes(before, after):
    if before == after:
        return
    diff = unified_diff([FileChange(repo="r", path="f.txt", before=before, after=after)])
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "f.txt"
        file.write_bytes(before)
        subprocess.run(["git", "apply", "--whitespace=nowarn"], cwd=folder, input=diff.encode(), check=True)
        assert file.read_bytes() == after
