"""Targets: how they are written, and what a function in a process of its own may return or do."""

import asyncio
import re

import pytest
from click.testing import CliRunner

from metaserver.commands.check import check
from metaserver.commands.connect import connect
from metaserver.library import Mention
from metaserver.startup import find_free_port
from tests.support.unusual_servers import UnusualServer
from textmining.http.causes import Cause, ExchangeFailed
from textmining.targets import TargetError, build_clients

TEXT = "In 😀 New York\nfrom New York"
MODULE = """
import os, time
import evaluation
def annotate(text):
    print("Printing must not disturb the results.")
    if text == "crash":
        os._exit(3)
    if text == "hang":
        time.sleep(600)
    return [(0, len(text.split()[0]) // (text != "raise"), evaluation.TYPE)]
"""


def annotate(target, text=TEXT, **options):
    async def run():
        async with client:
            return (await client.annotate(text)).document

    [client] = build_clients([target], **options)
    return [(each.section, each.spans, each.text, each.type) for each in asyncio.run(run()).mentions]


@pytest.mark.parametrize(
    "found",
    [
        [(5, 13, "loc"), (19, 27, "loc")],
        [{"start": 5, "end": 13, "type": "LOC", "score": 0.5}, {"start": 19, "end": 27, "type": "LOC"}],
        [Mention(0, [(5, 13)], "", "LOC"), Mention(0, [(19, 27)], "New York", "LOC")],
        [(0, 2, "O"), (5, 8, "B-LOC"), (9, 13, "I-LOC"), (19, 22, "I-LOC"), (23, 27, "E-LOC")],
    ],
)
def test_every_shape_of_result_gives_the_same_mentions(found):
    mentions = annotate(lambda text: iter(found), type_map={"Loc": "Place"})

    assert mentions == [(0, [(5, 13)], "New York", "PLACE"), (1, [(5, 13)], "New York", "PLACE")]


@pytest.mark.parametrize("found", [None, {"entities": []}, ["York"], [(0.5, 2, "LOC")], [{"start": 0, "end": 2}]])
def test_another_shape_is_a_failure_and_not_an_empty_answer(found):
    with pytest.raises(ExchangeFailed, match="must") as failure:
        annotate(lambda text: found)

    assert failure.value.cause == Cause.MODEL_FAILED


@pytest.fixture
def own_modules(tmp_path, monkeypatch):
    """The user's modules have the names of two of our packages."""
    (tmp_path / "common.py").write_text(MODULE)
    (tmp_path / "evaluation.py").write_text("TYPE = 'WORD'")
    monkeypatch.chdir(tmp_path)


def test_a_process_survives_an_error_a_crash_and_a_hang(own_modules):
    async def ask(text, deadline=60):
        client.deadline = deadline
        try:
            return (await client.annotate(text)).document.mentions[0].text
        except ExchangeFailed as failure:
            return failure.detail

    async def run():
        async with client:
            results = await asyncio.gather(*map(ask, ["first", "raise", "crash", "again"]))
            return [*results, await ask("hang", deadline=0.2), await ask("still")]

    [client] = build_clients(["python:common:annotate"])

    assert asyncio.run(run()) == [
        "first",
        "ZeroDivisionError: integer division or modulo by zero (common.py, line 10)",
        "Its process ended with exit code 3.",
        "again",
        "It took more than 0.2 s.",
        "still",
    ]


def test_check_takes_a_function(own_modules):
    passing = CliRunner().invoke(check, ["python:common:annotate"])
    missing = CliRunner().invoke(check, ["python:common:tag"])

    assert "passed   Annotations: Aspirin (WORD)." in passing.output
    assert missing.exit_code == 2 and "has no attribute 'tag'" in missing.output


def test_a_becalm_server_is_reached_through_a_local_gateway(monkeypatch):
    address = f"127.0.0.1:{find_free_port('127.0.0.1')}"
    server = UnusualServer("bytes", f"http://{address}")
    monkeypatch.setenv("SECRET", server.secret)
    try:
        settings = [f"listen={address}", "becalm.secret_env=SECRET"]
        mentions = annotate(f"becalm:{server.table()['url']}", "Title\nµµ aspirin", settings=settings)
    finally:
        server.close()

    assert [mention[:3] for mention in mentions] == [(1, [(3, 10)], "aspirin")]


def test_each_setting_goes_to_its_own_target(monkeypatch):
    monkeypatch.setenv("TOKEN", "abc")
    targets = ["v1.5=openai:http://127.0.0.1:9/v1?a=b", "json:http://127.0.0.1:9/"]

    llm, other = build_clients(targets, ["v1.5.model=a=b", "v1.5.token_env=TOKEN", 'json.body={"q": "{text}"}'])

    assert (llm.name, llm.server.url, llm.server.token) == ("v1.5", "http://127.0.0.1:9/v1?a=b", "abc")
    assert (llm.server.settings["model"], other.server.settings["body"]) == ("a=b", {"q": "{text}"})
    assert other.server.token == ""


@pytest.mark.parametrize(
    ("targets", "settings", "words"),
    [
        (["http://127.0.0.1:9/"], [], "Write KIND:WHERE"),
        (["connected:http://127.0.0.1:9/"], [], "Write KIND:WHERE"),
        (["python:model"], [], "python:MODULE:FUNCTION"),
        (["json:localhost"], [], "whole http://"),
        (["a=spacy:x", "a=spacy:y"], [], "Two targets"),
        (["a=spacy:x"], ["b.model=m"], "no target has that name"),
        (["a=json:http://127.0.0.1:9/"], ["a.model=m"], "settings of a json target"),
        (["a=json:http://127.0.0.1:9/"], ["a.token_env=NOT_SET_ANYWHERE"], "environment variable"),
        (["a=openai:http://127.0.0.1:9/"], [], "--set model="),
    ],
)
def test_a_mistake_is_named(targets, settings, words):
    with pytest.raises(TargetError, match=re.escape(words)):
        build_clients(targets, settings)


def test_connect_asks_for_the_key():
    run = CliRunner().invoke(connect, ["http://127.0.0.1:9", "spacy:x"], env={"METASERVER_API_KEY": ""})

    assert run.exit_code == 2 and "Set METASERVER_API_KEY" in run.output
