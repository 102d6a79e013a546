"""How many of a real model's plans for the two examples are accepted. It needs a model, so no target runs it.

python -m benchmarks.model_plans --url http://127.0.0.1:8080/v1 --name NAME
"""

import argparse
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial
from pathlib import Path

from benchmarks.figure import Figure
from changegate.config.load import load_config
from changegate.config.settings import ModelConfig
from changegate.errors import ChangegateError
from changegate.kinds.protocol import Submission
from changegate.model.report import Report
from changegate.planner.ask import ask_model, ping
from changegate.service.check import check
from changegate.setup.examples import write_example

EXAMPLES = ("shop", "warehouse")
PLANS_EACH = 10


def report_on(example: str) -> Report:
    with tempfile.TemporaryDirectory() as scratch:
        config = load_config(write_example(example, Path(scratch)).config)
        change = next(Path(scratch).glob("change.*"))
        return check(config, Submission([(change.name, change.read_bytes())]))


def run(model: ModelConfig) -> list[Figure]:
    """The prompt is the same each time; the answers differ by the endpoint's own sampling."""
    ping(model)
    figures = []
    for example in EXAMPLES:
        report, outcomes = report_on(example), Counter[str]()
        with ThreadPoolExecutor(PLANS_EACH) as pool:
            narratives = list(pool.map(partial(ask_model, model), [report] * PLANS_EACH))
        for narrative in narratives:
            outcomes[(narrative.fallback or "accepted").partition(":")[0].rstrip(".")] += 1
            print(
                narrative.model_dump_json(include={"fallback", "answer", "tokens"}),
                file=sys.stderr,
                flush=True,
            )
        accepted = outcomes.pop("accepted", 0)
        reasons = "".join(f"; {times} times: {reason}" for reason, times in outcomes.most_common())
        figures.append(
            Figure(
                work=f"{model.name} words the {example} plan ({len(report.findings)} findings)",
                measured=f"{accepted} of {PLANS_EACH} accepted{reasons}",
                baseline="the rules' own plan",
                target="some plan is accepted",
                met=accepted > 0,
            )
        )
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", required=True, help="an OpenAI-compatible endpoint that needs no key")
    parser.add_argument("--name", required=True, help="the model's name there")
    given = parser.parse_args()
    try:
        settings = ModelConfig(provider="openai", url=given.url, name=given.name, timeout=timedelta(hours=1))
        print(*run(settings), sep="\n")
    except ChangegateError as error:
        sys.exit(str(error))
