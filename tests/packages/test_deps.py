"""`make deps`, against package managers that only record what they are asked."""

import re
import shutil
import subprocess

import pytest
from support.extension import ROOT

TOOLS = "make sh cat cut echo env find grep sort tail tr uname xargs"
# Each knows the packages in $INSTALLED, and is asked about its last argument.
IS_INSTALLED = 'for name; do :; done; case " $INSTALLED " in *" $name "*) ;; *) exit 1 ;; esac'
RECORD = 'echo "${0##*/} $*" >>"$LOG"'
MANAGERS = {
    "apt": {"apt-get": RECORD, "dpkg-query": f"{IS_INSTALLED}; echo installed"},
    "dnf": {"dnf": RECORD, "rpm": IS_INSTALLED},
    "brew": {"brew": f'if [ "$1" = list ]; then {IS_INSTALLED}; else {RECORD}; fi'},
    None: {},
}


@pytest.fixture
def deps(tmp_path):
    """Runs `make deps`, and returns the commands that it ran, or else its complaint."""

    def run(*settings, manager="apt", user=0, installed=(), commands=()):
        path = tmp_path / "bin"
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir()
        for tool in TOOLS.split():
            (path / tool).symlink_to(shutil.which(tool))
        fakes = {"id": f"echo {user}", **MANAGERS[manager], **dict.fromkeys(commands, RECORD)}
        for name, body in fakes.items():
            (path / name).write_text(f"#!/bin/sh\n{body}\n")
            (path / name).chmod(0o755)
        log = path / "log"
        log.touch()
        environment = {"PATH": str(path), "LOG": str(log), "INSTALLED": " ".join(installed)}
        result = subprocess.run(
            ["make", "deps", *settings], cwd=ROOT, env=environment, capture_output=True, text=True
        )
        return result.stderr if result.returncode else log.read_text().splitlines()

    return run


def packages(commands):
    return set(re.findall(r" ([a-z][-+.\w]*)(?= |$)", commands[-1].split(" install")[1]))


def test_only_missing_packages_are_installed(deps):
    everything = packages(deps())
    assert {"gcc", "sqlite3", "libzstd-dev", "libcmocka-dev", "python3-venv"} <= everything
    assert packages(deps(installed=everything - {"liblz4-dev"})) == {"liblz4-dev"}
    assert packages(deps(commands=["cc"])) == everything - {"gcc"}
    assert deps(installed=everything) == []


def test_groups_follow_the_goals_and_settings(deps):
    assert "python3-venv" not in packages(deps("OTHER_GOALS=demo"))
    assert "chromium" in packages(deps("OTHER_GOALS=test-dashboard"))
    assert {"gcc-aarch64-linux-gnu", "qemu-user", "clang"} <= packages(
        deps("OTHER_GOALS=test-ports")
    )
    assert {"shellcheck", "clang"} <= packages(deps("DEPS=lint fuzz"))
    assert packages(deps()) - packages(deps("S3=0")) == {
        "libcurl4-openssl-dev",
        "libexpat1-dev",
        "libssl-dev",
    }
    assert "no group is named lnit" in deps("DEPS=lnit")


def test_sudo_is_used_only_where_needed(deps):
    assert [line.split()[0] for line in deps(commands=["sudo"])] == ["apt-get"] * 2
    assert [line.split()[0] for line in deps(user=1000, commands=["sudo"])] == ["sudo"] * 2
    assert re.search("no sudo; as root, install .* gcc", deps(user=1000))
    assert [line.split()[0] for line in deps(manager="brew", user=501)] == ["brew"]


def test_other_package_managers_get_their_own_names(deps):
    assert {"libzstd-devel", "sqlite-devel"} <= packages(deps(manager="dnf"))
    assert {"zstd", "util-linux"} <= packages(deps(manager="brew"))
    assert re.search("equivalents of: .*libzstd-dev", deps(manager=None))
