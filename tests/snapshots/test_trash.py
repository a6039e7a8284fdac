import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from agentguard.actuation.snapshots import SnapshotError, Trash
from agentguard.actuation.snapshots.store import SnapshotStore
from agentguard.types import Loss

ODD_NAMES = ["a b", "-rf", "new\nline", "é😀", "*", 'q"\\', "\x1b[2J", "n" * 255, os.fsdecode(b"\xff\xfe")]


def take(root, *names, trash=None):
    return (trash or Trash()).take([Loss(os.path.join(root, name)) for name in names], str(root))


@contextmanager
def refused(code):
    with pytest.raises(SnapshotError) as caught:
        yield
    assert caught.value.code == code


def age(id, days):
    old, store = Trash().get(id), SnapshotStore.at(Trash().folder)
    store.add(
        replace(old, created=old.created - days * 86400, expires=old.expires - days * 86400), whole=False
    )


def test_restore_is_not_exact(root, put, tree):
    for name in ODD_NAMES:
        put(f"d/odd/{name}", ascii(name))
    put("d/empty", "")
    put("d/tool").chmod(0o4751)
    put("d/locked/file").chmod(0o400)
    (root / "d/large").write_bytes(os.urandom((3 << 20) + 1))
    (root / "d/hollow").mkdir(0o710)
    os.link("d/large", "d/twin")
    os.mkfifo("d/pipe")
    for name, target in {"dangling": "nowhere", "up": "..", "outside": put("../else/big").parent}.items():
        os.symlink(target, f"d/{name}")
    os.chmod("d/locked", 0o500)
    before = tree(root, times=True)
    id = take(root, "d", f"d/odd/{ODD_NAMES[-1]}")
    assert tree(root, times=True) == before
    os.chmod("d/locked", 0o700)
    shutil.rmtree(root / "d")
    result = Trash().restore(id)
    assert (result.conflicts, result.failed) == ([], {})
    assert tree(root, times=True) == before
    assert os.path.samefile("d/large", "d/twin")
    again = Trash().restore(id)
    assert (again.restored, again.conflicts, again.unchanged) == ([], [], Trash().get(id).files)


def test_extended_attributes_are_lost(root, put):
    try:
        os.setxattr(put("a"), "user.note", b"\x00kept")
    except (OSError, AttributeError):
        pytest.skip("no extended attributes here")
    Trash().restore(Trash().delete([str(root / "a")], str(root)))
    assert os.getxattr("a", "user.note") == b"\x00kept"


@pytest.mark.parametrize("size", [10, 2 << 20])
def test_edit_in_place_changes_the_snapshot(root, put, size):
    file = put("a", "x" * size)
    id = take(root, "a")
    with open(file, "r+") as opened:
        opened.write("edited")
    file.unlink()
    Trash().restore(id)
    assert file.read_text() == "x" * size


def test_restore_overwrites(root, put):
    kept, gone = put("d/kept", "old"), put("d/gone")
    id = take(root, "d")
    kept.write_text("new")
    gone.unlink()
    result = Trash().restore(id)
    assert (result.restored, result.conflicts, kept.read_text()) == (["d/gone"], ["d/kept"], "new")
    Trash().restore(id, beside=True)
    assert (root / f"d/kept.restored-{id}").read_text() == "old"
    undo = Trash().restore(id, force=True).undo
    assert kept.read_text() == "old"
    Trash().restore(undo, force=True)
    assert kept.read_text() == "new"


@pytest.mark.parametrize("options", [{}, {"beside": True}, {"force": True}])
def test_restore_writes_through_a_link(root, put, options):
    put("d/sub/a")
    id = Trash().delete([str(root / "d")], str(root))
    outside = root.parent / "outside"
    (outside / "sub").mkdir(parents=True)
    os.symlink(outside, "d")
    result = Trash().restore(id, **options)
    assert os.listdir(outside / "sub") == []
    assert len(result.restored) == (3 if options else 0)


def test_one_path_cannot_be_restored_elsewhere(root, put, tree):
    put("d/a/x"), put("d/ab")
    id = take(root, "d")
    Trash().restore(id, ["d/a"], to=str(root.parent / "copy"))
    assert set(tree(root.parent / "copy")) == {"d", "d/a", "d/a/x"}
    with refused("snapshot_path_unknown"):
        Trash().restore(id, ["d/b"])


def test_slash_after_a_link_does_not_cover_its_target(root, put):
    put("real/a")
    os.symlink("real", "link")
    id = take(root, "link/")
    shutil.rmtree(root / "real")
    assert Trash().restore(id).restored == ["real", "real/a"]


def test_unprotected_delete_is_allowed(root, put):
    os.symlink(put("../else/a").parent, "out")
    put("d/big", "x" * 2000)
    for name in ("../else", "out/a", "out/"):
        with refused("snapshot_outside_workspace"):
            take(root, name)
    with refused("snapshot_too_large"):
        take(root, "d", trash=Trash(max_bytes=1999))
    with refused("snapshot_covers_trash"):
        take(root, "d", trash=Trash(root / "d/trash"))
    with refused("snapshot_failed"):
        take(root, "d", trash=Trash(root / "d/big/trash"))
    with refused("snapshot_git_failed"):
        Trash().take([Loss(str(root), "modified")], str(root))
    assert Trash().list() == []


def test_failed_write_leaves_a_snapshot(root, put):
    put("a", "x" * 100_000)
    script = """
import os, resource
from agentguard.actuation.snapshots import SnapshotError, Trash
resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))
try:
    Trash().delete([os.path.abspath("a")], ".")
except SnapshotError as error:
    print(error.code)
"""
    assert subprocess.check_output([sys.executable, "-Bc", script], text=True) == "snapshot_disk_full\n"
    assert os.listdir(root) == ["a"] and Trash().list() == []


def test_kill_in_mid_snapshot_loses_something(root, put, tree):
    put("d/small"), put("d/large", "x" * (2 << 20))
    earlier = take(root, "d")
    put("d/small", "changed")
    before = tree(root, times=True)
    script = """
import os
from agentguard.actuation.snapshots import Trash, retention
retention.make_room = lambda *_: os.kill(os.getpid(), 9)
Trash().delete([os.path.abspath("d")], ".")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert tree(root, times=True) == before and [s.id for s in Trash().list()] == [earlier]


def test_damage_is_restored_in_silence(root, put):
    put("a", "first"), put("b", "other")
    id = Trash().delete([str(root / "a"), str(root / "b")], str(root))
    with sqlite3.connect(Trash().folder / "snapshots.db") as db:
        db.execute("UPDATE chunks SET data = ? WHERE data = ?", (b"otheR", b"other"))
    assert list(Trash().restore(id).failed) == ["b"] and os.listdir(root) == ["a"]


def test_unknown_version_is_read_or_purged(root):
    Trash().folder.mkdir(parents=True)
    sqlite3.connect(Trash().folder / "snapshots.db").execute("PRAGMA user_version = 3")
    with refused("snapshot_version"):
        Trash().purge()


def test_retention_drops_the_wrong_snapshot(root, put):
    for name in "abcde":
        put(name, name * 100)
    small = Trash(max_bytes=250)
    expired, roomy = take(root, "a"), take(root, "b")
    old, fresh = take(root, "c", trash=small), take(root, "d", trash=small)
    with refused("snapshot_too_large"):
        take(root, "e", trash=small)
    age(expired, 32), age(roomy, 3), age(old, 2)
    new = take(root, "e", trash=small)
    assert [snapshot.id for snapshot in Trash().list()] == [roomy, fresh, new]
    assert Trash().get(new).expires == pytest.approx(time.time() + 30 * 86400, abs=600)
    assert Trash().status().bytes == 300


def test_purge_leaves_a_trace_or_takes_a_shared_copy(root, put):
    put("a", "only in the first"), put("b", "in both")
    first, second = take(root, "a", "b"), Trash().delete([str(root / "b")], str(root))
    Trash().purge([first])
    assert not any(b"only in the first" in path.read_bytes() for path in Trash().folder.iterdir())
    assert Trash().restore(second).restored == ["b"]


def test_racing_snapshots_pass_the_limit(root, put):
    names = [put(name, name * 100).name for name in "abcdefgh"]
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(take, root, name, trash=Trash(max_bytes=500)) for name in names]
    assert sum(attempt.exception() is None for attempt in attempts) == Trash().status().snapshots == 5


def test_what_the_first_release_stored_is_lost(root, tree):
    with tarfile.open(Path(__file__).with_name("stored_by_0.1.tar.gz")) as archive:
        archive.extractall(Trash().folder, filter="data")
    [snapshot] = Trash().list()
    assert (snapshot.paths, snapshot.files) == (["d"], 4)
    assert not Trash().restore(snapshot.id, to=str(root)).failed
    contents = {name: content for name, (_, content, _) in tree(root).items()}
    large = b"x" * ((1 << 20) + 1)
    assert contents == {"d": None, "d/small": b"text", "d/large": large, "d/twin": large, "d/link": "small"}
    assert os.path.samefile("d/large", "d/twin")


def test_others_can_read_the_trash(root, put):
    put("d/a"), put("d/large", "x" * (1 << 20))
    take(root, "d")
    assert [path for path in (Trash().folder, *Trash().folder.rglob("*")) if path.stat().st_mode & 0o77] == []
