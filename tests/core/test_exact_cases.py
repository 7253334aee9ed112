"""Small clusters whose answer is easy to get exact and wrong. Each file says who judged it."""

import json

import pytest
import yaml

from gpu_inventory.cli.main import run
from tests.support.programs import ROOT

FILES = sorted(ROOT.glob("tests/exact_cases/*.yaml"))


def has(answer, expected):
    if isinstance(expected, dict):
        return isinstance(answer, dict) and all(has(answer[k], v) for k, v in expected.items())
    return answer == expected


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_no_case_is_exact_and_wrong(file, tmp_path, capsys):
    case = yaml.safe_load(file.read_text())["fit"]
    job, pinned, pods = (tmp_path / name for name in ("job.yaml", "pinned.yaml", "pods.json"))
    pods.write_text(json.dumps({"apiVersion": "v1", "kind": "PodList", "items": []}))
    job.write_text(yaml.safe_dump_all(case.get("manifest", ())))

    def ask(*arguments):
        source = ["--file", file, "--file", pods, "-o", "json"]
        if run(["fit", *map(str, [*arguments, *source])]) == 2:
            return "refused"
        return json.loads(capsys.readouterr().out)["contexts"][0]

    arguments = [*case.get("args", ()), *(["-f", job] if "manifest" in case else [])]
    if case.get("pinned_agrees"):
        answer = ask(*arguments, "--pin", pinned)
        assert not (answer["fits"] and answer["exact"]) or ask("-f", pinned)["fits"]
    else:
        answer = ask(*arguments)
        assert any(has(answer, way) for way in [case["expect"], *case.get("or", ())]), answer
