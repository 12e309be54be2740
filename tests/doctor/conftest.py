"""Fresh copies of the healthy tables that the doctor's tests damage."""

import shutil

import pytest
from support.broken_rules import make_stable
from support.doctor import make_plain, make_sharded


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    directory = tmp_path_factory.mktemp("originals")
    make_plain(directory / "plain")
    make_sharded(directory / "sharded")
    make_stable(directory / "stable")
    return directory


@pytest.fixture
def plain(originals, tmp_path):
    return shutil.copytree(originals / "plain", tmp_path / "plain")


@pytest.fixture
def sharded(originals, tmp_path):
    return shutil.copytree(originals / "sharded", tmp_path / "sharded")


@pytest.fixture
def stable(originals, tmp_path):
    return shutil.copytree(originals / "stable", tmp_path / "stable")
