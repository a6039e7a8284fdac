import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from agentguard.actuation.snapshots import SnapshotError, Trash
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
    journal = Trash().folder / id / "snapshot.json"
    fields = json.loads(journal.read_text())
    journal.write_text(
        json.dumps(fields | {key: fields[key] - days * 86400 for key in ("created", "expires")})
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
    assert os.listdir(Trash().folder) == []


def test_failed_write_leaves_a_snapshot(root, put):
    put("a", "x" * 100_000)
    script = """
import os, resource
from agentguard.actuation.snapshots import SnapshotError, Trash
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
try:
    Trash().delete([os.path.abspath("a")], ".")
except SnapshotError as error:
    print(error.code)
"""
    assert subprocess.check_output([sys.executable, "-Bc", script], text=True) == "snapshot_disk_full\n"
    assert os.listdir(root) == ["a"] and os.listdir(Trash().folder) == []


@pytest.mark.parametrize("step", range(1, 8))
def test_kill_in_mid_snapshot_loses_something(root, put, tree, step):
    put("d/small"), put("d/large", "x" * (2 << 20))
    before, earlier = tree(root, times=True), take(root, "d")
    script = f"""
import itertools, os
from agentguard.actuation.snapshots import Trash
steps, fsync = itertools.count(1), os.fsync
os.fsync = lambda file: os.kill(os.getpid(), 9) if next(steps) == {step} else fsync(file)
Trash().delete([os.path.abspath("d")], ".")
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert tree(root, times=True) == before
    take(root, "d")
    offered = [snapshot.id for snapshot in Trash().list()]
    assert earlier in offered and {*offered, "tally"} == set(os.listdir(Trash().folder))
    for id in offered:
        shutil.rmtree(root / "d")
        Trash().restore(id)
        assert tree(root, times=True) == before


def test_damage_is_restored_in_silence(root, put):
    put("a", "first"), put("b", "other")
    id = Trash().delete([str(root / "a"), str(root / "b")], str(root))
    (Trash().folder / id / "pack").write_bytes(b"firstotheR")
    assert list(Trash().restore(id).failed) == ["b"] and os.listdir(root) == ["a"]
    (Trash().folder / id / "index").write_bytes(b"\x91")
    with refused("snapshot_damaged"):
        Trash().restore(id)


def test_unknown_version_is_read_or_purged(root, put):
    put("a")
    id = take(root, "a")
    (Trash().folder / id / "snapshot.json").write_text('{"version": 2}')
    with refused("snapshot_version"):
        Trash().restore(id)
    with refused("snapshot_unknown"):
        Trash().purge([".."])
    assert Trash().purge() == [] and (Trash().folder / id).exists()


def test_retention_drops_the_wrong_snapshot(root, put):
    put("a", "x" * 100)
    small = Trash(max_bytes=250)
    expired, roomy = take(root, "a"), take(root, "a")
    old, fresh = take(root, "a", trash=small), take(root, "a", trash=small)
    with refused("snapshot_too_large"):
        take(root, "a", trash=small)
    age(expired, 31), age(roomy, 3), age(old, 2)
    new = take(root, "a", trash=small)
    assert [snapshot.id for snapshot in Trash().list()] == [roomy, fresh, new]
    assert Trash().get(new).expires == pytest.approx(time.time() + 30 * 86400, abs=600)


def test_a_new_snapshot_reads_no_journal_until_one_expires(root, put, monkeypatch):
    put("a")
    brief, kept = take(root, "a", trash=Trash(days=1)), take(root, "a")
    with monkeypatch.context() as patch:
        patch.setattr(Trash, "_journals", None)
        third = take(root, "a")
    assert [snapshot.id for snapshot in Trash().list()] == [brief, kept, third]
    later = time.time() + 2 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    last = take(root, "a")
    assert [snapshot.id for snapshot in Trash().list()] == [kept, third, last]


def test_racing_snapshots_pass_the_limit(root, put):
    put("a", "x" * 100)
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(take, root, "a", trash=Trash(max_bytes=500)) for _ in range(8)]
    assert sum(attempt.exception() is None for attempt in attempts) == Trash().status().snapshots == 5


def test_others_can_read_the_trash(root, put):
    put("d/a"), put("d/large", "x" * (1 << 20))
    take(root, "d")
    assert [path for path in (Trash().folder, *Trash().folder.rglob("*")) if path.stat().st_mode & 0o77] == []
