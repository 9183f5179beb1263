from tests.support.fleet import challenge_for, registration
from tests.support.installation import toml

REPORTED = """name team requests answered invalid refused expired skipped void documents annotations art median p95 p99
mad mtdv mtsa outages mtbf mttr availability caching providers quality"""


def test_commands_work_with_nothing_running(installation):
    challenge = challenge_for([], duration=5, rate=1) | {"servers": [registration("idle", 9, "key-of-idle", "secret")]}

    assert "Created server idle" in installation.apply(challenge).stdout
    assert installation.apply(challenge).stdout == "Nothing changed.\n"
    assert installation.run("invite", "chair@example.org").stdout.startswith("http://127.0.0.1:8000/invitations/")
    figures = installation.report("trial", "--phase", "main", "--since", "2027-02-05")["idle"]
    assert set(REPORTED.split()) <= set(figures)
    assert (figures["requests"], figures["art"], figures["availability"]) == (0, None, None)
    assert "MTBF" in installation.run("report", "trial").stdout

    (installation.folder / "bad.toml").write_text(toml(challenge | {"deadline": "soon"}))
    for arguments, words in [
        (("apply", "bad.toml"), "bad.toml: deadline: expected a number"),
        (("invite", "chair"), "not an e-mail address"),
        (("report", "other"), "This installation has: trial"),
        (("report", "trial", "--phase", "final"), "not one of: main"),
        (("export", "trial", "requests", "--until", "2027-02-05"), "the start or the end of that day"),
        (("serve", "--host", "0.0.0.0"), "METASERVER_GATEWAY_URL=http://challenge.example.org:8001"),
        (("gateway", "--host", "::"), "say at which address teams reach this machine"),
        (("demo", "--corpus", "absent.txt"), "absent.txt: cannot be read"),
    ]:
        refusal = installation.run(*arguments, status=2)
        assert words in refusal.stderr and refusal.stdout == ""
