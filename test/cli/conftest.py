"""Keeps the machine's own settings out of the tests, and installs a tree for them."""

import pytest
from command import BUILD, run
from host import own_host


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch, tmp_path):
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    monkeypatch.delenv("MINESWEEPER_OPTIONS", raising=False)
    monkeypatch.setenv("MINESWEEPER_CONFIG", "/dev/null")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def host():
    with own_host() as made:
        yield made
