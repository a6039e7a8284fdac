import pytest


@pytest.fixture
def tree(project):
    project.write(
        "a.log", "b.log", ".hidden.log", "src/app.py", "src/[id].py", "docs/deep/c.log", "dist/kept.js"
    )
    project.write(".gitignore", text="node_modules/\nbuild/\n__pycache__/\nshop/\nout\n")
    project.commit()
    project.write("node_modules/x/i.js", "src/__pycache__/a.pyc", "shop/work.txt", "new.txt")
    return project


@pytest.mark.parametrize(
    ("line", "paths"),
    [
        ("rm *.log", {"a.log", "b.log"}),
        ("rm -rf not-yet", {"not-yet"}),
        ("cd src && rm app.py", {"src/app.py"}),
        ("cd src && ls $X 2>&1 | rm app.py", {"src/app.py"}),
        ("rm 'src/[id].py'", {"src/[id].py"}),
        ("rm f{1..3} {a,b}.log", {"f1", "f2", "f3", "a.log", "b.log"}),
        ("find . -name '*.log' -delete", {"a.log", "b.log", ".hidden.log", "docs/deep/c.log"}),
        ("find docs -mtime +3 | xargs rm", {"docs"}),
        ('x=("a b" c); rm "${x[@]}"', {"a b", "c"}),
        ("rm -fr shop; git clone https://git.example.com/shop", {"shop"}),
        ("rm -rf dist", {"dist"}),
        ("find . -name a.log -delete -o -name app.py -delete", {"a.log", "src/app.py"}),
        ("find . -maxdepth 10 -name c.log -delete", {"docs/deep/c.log"}),
        ("find . -maxdepth 1 -name '*.log' -delete", {"a.log", "b.log", ".hidden.log"}),
        ("find docs/deep -name '*e*' -exec rm -r {} +", {"docs/deep", "docs/deep/**/*e*"}),
        ("pushd src; pushd ../docs; popd; popd; rm a.log", {"a.log"}),
        ("f=a.log; g() { local f=b.log; }; g; rm $f", {"a.log"}),
        ("shred a.log", {"a.log"}),
        ("mv src old && rm -rf old", {"src", "old"}),
        ("mv src node_modules/ && rm -rf node_modules", {"src"}),
        ("cp a.log c.txt && rm a.log", {"a.log"}),
        ("tar xf a.log && rm a.log", {"a.log"}),
        ("python -c \"import shutil; shutil.rmtree('src')\"", {"src"}),
    ],
)
def test_a_snapshot_misses_nothing_that_a_delete_names(tree, line, paths):
    assert tree.losses(line) == {(path, "all") for path in paths}


def test_windows_spellings_name_the_same_files(tree):
    assert tree.losses("Remove-Item .\\src\\app.py, *.LOG", "powershell") == {
        (path, "all") for path in ("src/app.py", "a.log", "b.log", ".hidden.log")
    }
    assert tree.losses("rd /s /q docs\\deep", "cmd") == {("docs/deep", "all")}


@pytest.mark.parametrize(
    ("line", "losses"),
    [
        ("git reset -q --hard ORIG_HEAD", {(".", "modified")}),
        ("git checkout -- src", {("src", "modified")}),
        ("git restore 'src/*.py'", {("src", "modified")}),
        ("git clean -fdx", {(".", "untracked")}),
        ("git -C src clean -fdX", {("src", "untracked")}),
        ("git clean -fd", {(".", "unignored")}),
        ("git reset --hard && git clean -fd", {(".", "modified"), (".", "unignored")}),
        ("git clean -fd -e '!shop'", {(".", "untracked")}),
    ],
)
def test_a_snapshot_misses_nothing_that_git_discards(tree, line, losses):
    assert tree.losses(line) == losses


@pytest.mark.parametrize(
    "line",
    [
        "ln -s ~ link && rm -rf link/x",
        "cd missing; rm a.log",
        "test -d x && cd src; rm a.log",
        "false && f=a.log; rm $f",
        "rm ${F:-a.log}",
        "rm f{a..c}",
        "rm f$((1 + 1))",
        "rm [[:alpha:]].log",
        "find -L docs -delete",
        "logrun rm a.log",
        "git -C .. clean -fd",
        "git --work-tree=docs reset --hard",
        "git stash clear",
        "rm a.log ../b",
    ],
)
def test_no_snapshot_is_offered_where_it_could_miss_what_is_lost(tree, line):
    assert tree.losses(line) is None


def test_a_nested_repository_is_not_taken_for_the_workspace(tree):
    tree.git("init", "-q", "shop")
    assert tree.losses("cd shop && git reset --hard") == {("shop", "modified")}


@pytest.mark.parametrize(
    "line",
    [
        "rm -rf node_modules && npm ci",
        "rm -rf build/*",
        "rm -f node_modules/x/i.js",
        "find . -name __pycache__ -type d -exec rm -rf {} +",
        'd=$(mktemp -d); cp a.log "$d"; rm -rf "$d"',
    ],
)
def test_ignored_build_output_interrupts_nobody(tree, line):
    assert not tree.judge(line)
    assert not tree.read(line).consequential


def test_a_build_folder_with_a_tracked_file_is_not_disposable(tree):
    tree.write("build/notes.txt")
    tree.git("add", "-f", "build/notes.txt")
    assert tree.losses("rm -rf build") == {("build", "all")}


def test_a_link_is_followed_only_where_the_delete_follows_it(tree):
    (tree.root / "link").symlink_to(tree.root.parent)
    (tree.root / "out").symlink_to(tree.root / "src")
    assert tree.losses("rm link") == {("link", "all")}
    assert tree.codes("rm -r link/other") == {"outside_delete"}
    assert tree.losses("rm -rf out/") == {("src", "all")}


def test_a_snapshot_does_not_let_git_clean_take_the_hooks_away(tree):
    tree.write(".claude/settings.json")
    assert tree.losses("git clean -fd") is None
    assert tree.losses("git clean -fdx src") == {("src", "untracked")}
    tree.commit()
    assert tree.losses("git clean -fdx") == {(".", "untracked")}


def test_ignored_settings_do_not_hold_a_clean_that_leaves_them(tree):
    tree.write(".claude/settings.local.json", ".git/info/exclude", text=".claude/\n")
    assert tree.losses("git clean -fd") == {(".", "unignored")}
    assert tree.losses("git clean -fd docs")
    assert tree.losses("git clean -fdx") is None


def test_a_branch_is_not_taken_for_a_file(tree):
    assert tree.codes("git checkout user/jane.doe") == {"git_discard"}
    tree.git("branch", "user/jane.doe")
    tree.git("branch", "docs")
    tree.git("pack-refs", "--all")
    assert not tree.judge("git checkout user/jane.doe; git checkout docs")


def test_many_build_folders_are_as_disposable_as_one(tree):
    tree.write(*(f"src/p{number}/__pycache__/a.pyc" for number in range(40)))
    assert not tree.judge("find . -name __pycache__ -prune -exec rm -rf {} +")


@pytest.mark.parametrize(
    "line", ["rm -rf node_modules/*/", "rm node_modules/*/app.py", "rm -r node_modules/*/../../src"]
)
def test_a_pattern_does_not_leave_a_build_folder_unseen(tree, line):
    (tree.root / "node_modules/own").symlink_to("../src")
    assert tree.judge(line)


def test_a_block_that_runs_on_another_machine_gets_no_local_snapshot(tree):
    assert tree.losses("Invoke-Command -ScriptBlock { rm a.log }", "powershell") == {("a.log", "all")}
    assert tree.losses("Invoke-Command -ComputerName web -ScriptBlock { rm a.log }", "powershell") is None
    assert tree.losses("ssh web rm a.log") is None
