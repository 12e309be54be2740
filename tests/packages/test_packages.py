"""The packages, used away from the checkout as docs/guide.md shows."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import lance
import pyarrow as pa
import pytest
from support.clients import assert_client_worked, client_sql, copy_sample, run
from support.dashboard import examples
from support.extension import BUILD, ROOT, quote

VERSION = (ROOT / "VERSION").read_text().strip()
# A user's shell, not a child of our make. Builds from git are quicker without optimisation.
ENVIRONMENT = {name: value for name, value in os.environ.items() if "MAKE" not in name} | {
    "CFLAGS": "-O0",
    "NODE_PATH": str(ROOT / "build" / "clients" / "node" / "node_modules"),
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "npm_config_audit": "false",
}
# These go on from the documented examples, which leave `db` open.
PYTHON_CLIENT = """
import sys
db.isolation_level = None
for sql in sys.argv[1:]:
    for row in db.execute(sql):
        print("|".join("NULL" if value is None else str(value) for value in row))
"""
NODE_CLIENT = """
for (const sql of process.argv.slice(2)) {
  const statement = db.prepare(sql);
  for (const row of statement.reader ? statement.raw().all() : (statement.run(), [])) {
    console.log(row.map((value) => value ?? "NULL").join("|"));
  }
}
"""


@pytest.fixture(autouse=True)
def away_from_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def git_url(tmp_path):
    """A repository of the working tree as it is now, but for a new number in VERSION."""
    repository = tmp_path / "repository"
    listing = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, repository / name)
    (repository / "VERSION").write_text("7.8.9\n")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message=Test"]):
        run(*git, *command)
    return f"git+{repository.as_uri()}"


def built(pattern):
    [package] = (ROOT / "build" / "dist").glob(pattern)
    return package


def example(heading, language):
    return examples("guide.md", heading, language)[0]


def assert_works(*command, version=VERSION, **options):
    """The command prints the version, then runs its arguments as SQL."""
    table = copy_sample(Path.cwd())
    bloated = Path.cwd() / "bloated.lance"
    for number in range(8):
        lance.write_dataset(
            pa.table({"a": [number]}), bloated, mode="append" if number else "create"
        )
    maintain = f"SELECT lance_maintain({quote(bloated)}, 'older_than=0s')"
    first, _, output = run(*command, maintain, *client_sql(table), **options).split("\n", 2)
    assert first == version
    assert_client_worked(output, table)
    mended = lance.dataset(bloated)
    assert len(mended.versions()) == len(mended.get_fragments()) == 1
    assert mended.to_table()["a"].to_pylist() == list(range(8))


def assert_works_in_the_shell(library, **options):
    shell = ["sqlite3", "-list", "-nullvalue", "NULL", ":memory:"]
    assert_works(*shell, f".load {library}", "SELECT lance_version()", **options)


def assert_self_contained(directory):
    """Everything but the C library comes from the package, under a private name, with a licence."""
    linked = dict(re.findall(r"(\S+) => (.+?)(?: \(|$)", run("ldd", directory / "lance.so"), re.M))
    others = {n: path for n, path in linked.items() if not re.match(r"lib(c|m|dl|pthread)\.", n)}
    assert len(others) >= 3
    for name, path in others.items():
        assert Path(path).parent == directory / "libs"
        notices = directory / "licenses" / name[: name.index("-sqlite-lance")]
        assert any("Copyright" in notice.read_text() for notice in notices.iterdir())


def make(*arguments):
    run("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments)


def test_install_and_uninstall_with_destdir(tmp_path):
    stage = tmp_path / "staging area"

    def installed():
        return {str(p.relative_to(stage / "opt/x")) for p in stage.rglob("*") if p.is_file()}

    make("install", f"DESTDIR={stage}", "PREFIX=/opt/x")
    assert installed() == set(example("make install", "text").split())
    assert str(stage) not in (stage / "opt/x/lib/pkgconfig/sqlite-lance.pc").read_text()
    assert_works_in_the_shell(f"'{stage}/opt/x/lib/lance'")
    make("uninstall", f"DESTDIR={stage}", "PREFIX=/opt/x")
    assert installed() == set()


def test_a_copy_beside_a_script_leaves_pylance_importable():
    shutil.copy(BUILD / "lance.so", "lance0.so")
    assert_works_in_the_shell("./lance0")
    run(sys.executable, "-c", "import lance; lance.dataset")


def test_static_library(tmp_path):
    make("install", f"PREFIX={tmp_path}")
    symbols = run("nm", "--extern-only", "--defined-only", "lib/libsqlite_lance.a")
    assert re.findall(r"^\w+ \w (\w+)", symbols, re.M) == ["sqlite3_lance_init"]
    Path("example.c").write_text(example("Static library", "c"))
    search = {"PKG_CONFIG_PATH": str(tmp_path / "lib" / "pkgconfig")}
    run("sh", "-ec", example("Static library", "sh"), env=ENVIRONMENT | search)
    shutil.rmtree("lib")
    assert_works("./example")


def test_deb(tmp_path):
    package = built("*.deb")
    assert run("dpkg-deb", "--field", package, "Version").strip() == VERSION
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libprotobuf-c1" in depends
    assert "sqlite" not in depends and "curl" not in depends
    run("apt-get", "install", "--simulate", "--no-install-recommends", package)
    run("dpkg-deb", "--extract", package, "root")
    [library] = tmp_path.glob("root/usr/lib/*-linux-*/lance.so")
    assert_works_in_the_shell("lance", env=ENVIRONMENT | {"LD_LIBRARY_PATH": str(library.parent)})


def check_pip(requirement, version):
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    python = "venv/bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", requirement, env=ENVIRONMENT)
    Path("example.py").write_text(example("Python", "python"))
    run(sys.executable, "-m", "mypy", "--strict", "--python-executable", python, "example.py")
    assert_works(python, "-c", example("Python", "python") + PYTHON_CLIENT, version=version)

    facts = "import sqlite_lance as s; print(s.__version__, s.loadable_path())"
    reported, path = run(python, "-c", facts).split()
    assert reported == version
    assert Path(path).is_relative_to(Path.cwd() / "venv")
    assert_self_contained(Path(path).parent)
    return python


def test_wheel():
    python = check_pip(built("*-py3-none-manylinux_*.whl"), VERSION)
    reload = "try: db.execute('SELECT load_extension(?)', [sqlite_lance.loadable_path()])\n"
    reload += "except sqlite3.OperationalError as error: print(error)"
    assert "not authorized" in run(python, "-c", example("Python", "python") + reload)
    bare = subprocess.run(["venv/bin/sqlite-lance-dashboard", "."], capture_output=True, timeout=60)
    assert bare.returncode == 1 and b"pip install '.[dashboard]'" in bare.stderr


def test_pip_from_git(git_url):
    check_pip(git_url, "7.8.9")


def check_npm(specifier, version):
    Path("package.json").write_text("{}")
    run("npm", "install", specifier, env=ENVIRONMENT)
    package = Path.cwd() / "node_modules" / "sqlite-lance"
    manifest = json.loads((package / "package.json").read_text())
    assert manifest["version"] == version
    assert (package / manifest["types"]).is_file()
    Path("example.cjs").write_text(example("Node", "js") + NODE_CLIENT)
    assert_works("node", "example.cjs", version=version, env=ENVIRONMENT)

    module = "import { getLoadablePath } from 'sqlite-lance'; console.log(getLoadablePath())"
    path = Path(run("node", "--input-type=module", "--eval", module).strip())
    assert path.is_relative_to(package)
    assert_self_contained(path.parent)


def test_npm_tarball():
    check_npm(built("*.tgz"), VERSION)


def test_npm_from_git(git_url):
    check_npm(git_url, "7.8.9")
