"""The commits of a branch or of the stash, as a file that `git fetch` reads."""

from agentguard.actions.git import run_git

_TRUNKS = [f"refs/{place}/{name}" for place in ("heads", "remotes/origin") for name in ("main", "master")]


def bundle(repository: str, ref: str) -> bytes | None:
    """All that the main branch does not have. None where there is no such ref."""
    listed = run_git(repository, "for-each-ref", "--format=%(refname) %(objectname)", ref, *_TRUNKS)
    tips = dict(line.split() for line in listed.splitlines())
    if (name := ref.encode(errors="surrogateescape")) not in tips:
        return None
    heads = {name: tips[name]}
    if ref == "refs/stash":  # one line may drop several, and each drop renumbers the rest
        stashed = run_git(repository, "rev-list", "--walk-reflogs", ref).split()
        heads = {b"refs/stashes/%d" % number: commit for number, commit in enumerate(stashed)}
    bases = [b"^" + commit for other, commit in tips.items() if other.decode(errors="replace") in _TRUNKS]
    wanted = b"\n".join([*heads.values(), *bases, b""])
    pack = run_git(repository, "pack-objects", "--revs", "--stdout", "--quiet", stdin=wanted)
    version = b"# v2 git bundle\n" if len(tips[name]) == 40 else b"# v3 git bundle\n@object-format=sha256\n"
    return b"".join([version, *(b"%s %s\n" % (commit, head) for head, commit in heads.items()), b"\n", pack])
