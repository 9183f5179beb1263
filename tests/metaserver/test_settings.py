"""Tests of reading the settings from environment variables."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured


@pytest.fixture
def load_settings(monkeypatch, tmp_path):
    def load(**variables):
        for name, value in {"METASERVER_DATA_DIR": tmp_path, "DATABASE_URL": "", **variables}.items():
            monkeypatch.setenv(name, str(value))
        return runpy.run_path(str(Path(__file__).parents[2] / "metaserver" / "settings.py"))

    return load


@pytest.mark.parametrize("ending", ["", "\n", "\r\n", "\n\n"])
def test_a_setting_from_a_file_loses_its_final_newline(load_settings, tmp_path, ending):
    values = {
        "METASERVER_PUBLIC_URL": "https://challenge.example.org",
        "METASERVER_MAIL_FROM": "desk@example.org",
        "METASERVER_SECRET_KEY": "ends with a space ",
        "DATABASE_URL": "postgres://user:password@host/name",
    }
    for name, value in values.items():
        (tmp_path / name).write_text(value + ending, newline="")

    settings = load_settings(**{f"{name}_FILE": tmp_path / name for name in values})

    assert settings["PUBLIC_URL"] == "https://challenge.example.org"
    assert settings["DEFAULT_FROM_EMAIL"] == "desk@example.org"
    assert settings["SECRET_KEY"] == "ends with a space "
    assert settings["DATABASES"]["default"]["NAME"] == "name"


def test_a_file_that_cannot_be_read_is_named(load_settings, tmp_path):
    with pytest.raises(ImproperlyConfigured, match=r"METASERVER_SECRET_KEY_FILE cannot be read.*absent"):
        load_settings(METASERVER_SECRET_KEY_FILE=tmp_path / "absent")


def test_a_secret_may_start_with_a_dollar_sign(load_settings, tmp_path):
    (tmp_path / "token").write_text("$a-token-of-sixteen-characters\n")

    settings = load_settings(METASERVER_SECRET_KEY="$HOME", METASERVER_METRICS_TOKEN_FILE=tmp_path / "token")

    assert (settings["SECRET_KEY"], settings["METRICS_TOKEN"]) == ("$HOME", "$a-token-of-sixteen-characters")


@pytest.mark.parametrize("exists", [False, True])
def test_only_its_owner_can_read_the_sqlite_database_in_a_folder_that_others_can_read(load_settings, tmp_path, exists):
    tmp_path.chmod(0o755)
    if exists:
        (tmp_path / "metaserver.sqlite3").touch()
        (tmp_path / "metaserver.sqlite3").chmod(0o644)

    with closing(sqlite3.connect(load_settings()["DATABASES"]["default"]["NAME"])) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE secrets (key)")

        assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("metaserver.sqlite3*")] == [0o600] * 3
