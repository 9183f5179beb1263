"""`metaserver benchmark` as a real process."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sys.executable).with_name("metaserver"))
STALLING_TAGGER = """
import sys, time

def annotate(text):
    if text.startswith("Lithium"):
        print("stalled", file=sys.stderr, flush=True)
        time.sleep(60)
    return []
"""


def test_the_readmes_command_works_and_imports_no_django(tmp_path):
    typed = re.search(r"^metaserver (benchmark .*?[^\\])$", (ROOT / "README.md").read_text(), re.MULTILINE | re.DOTALL)
    *arguments, _ = shlex.split(typed[1].replace("\\\n", ""))
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}

    done = subprocess.run(
        [COMMAND, *arguments, tmp_path / "report.html"], cwd=ROOT, env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stderr[-2000:]
    assert "dictionary is more accurate than rules" in done.stdout
    assert "dictionary is more accurate than rules" in (tmp_path / "report.html").read_text()
    assert " jinja2\n" in done.stderr and " django\n" not in done.stderr


def test_ctrl_c_reports_what_was_measured(tmp_path):
    (tmp_path / "stalling.py").write_text(STALLING_TAGGER)
    corpus = ROOT / "metaserver/demo/sample/abstracts.pubtator"
    command = [COMMAND, "benchmark", corpus, "python:stalling:annotate", "--json", "--report", "report.html"]
    # A shell's background job ignores Ctrl-C, and the command would inherit that.
    restore_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=restore_ctrl_c
    ) as process:
        assert "stalled\n" in iter(process.stderr.readline, "")
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=30)[0])

    [target] = result["targets"]
    assert (process.returncode, result["interrupted"]) == (130, True)
    assert (target["requests"], target["answered"], target["quality"]["documents"]) == (5, 5, 5)
    assert "was interrupted" in (tmp_path / "report.html").read_text()
