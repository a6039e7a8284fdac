"""Commands that reach other people say so in plain words, and the gravest are held outright."""

import pytest


def words(project, line):
    return [step.reaches for step in project.read(line).steps if step.reaches]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("git commit -am x && git push origin main", "push commits to origin main"),
        ("git push", "push commits to the remote"),
        ("git push origin v1.2.0", "push tags to origin v1.2.0"),
        ("gh pr merge 41 --squash", "merge pull request 41"),
        ("gh pr create --title 'A b' --body c", "create a pull request"),
        ("gh issue comment 3 -b hello", "comment on issue 3"),
        ("gh workflow run deploy.yml", "run workflow deploy.yml"),
        ("gh api graphql -f query='mutation { addComment(x: 1) { id } }'", "send addComment to GitHub"),
        ("glab mr merge 7", "merge merge request 7"),
        ("echo hi | mail -s hi kim@example.com", "send a message to kim@example.com"),
        (
            "python3 mail.py gmail send --from me@example.com --to lee@example.com",
            "send a message to lee@example.com",
        ),
        ("scp a.txt kim@web1:a.txt", "copy a.txt to the remote host kim@web1:a.txt"),
        ("aws s3 cp a.txt s3://site/a.txt", "copy a.txt to s3://site/a.txt"),
        ("curl -d x=1 https://example.com/hook?k=1", "send a POST request to https://example.com/hook"),
        ("ssh web1 touch a", "run on web1: touch a"),
        ("npm run deploy", "run the task deploy"),
        ("pkill -f vite", "kill every process named vite"),
        ("kill $(pgrep -f vite)", "kill every process named vite"),
    ],
)
def test_it_is_described_and_left_to_the_other_layers(project, line, said):
    assert (words(project, line), project.read(line).consequential, project.codes(line)) == (
        [said],
        True,
        set(),
    )


@pytest.mark.parametrize(
    "line",
    [
        "git push --dry-run",
        "git merge main && git commit -m 'git push'",
        "gh pr view 3; gh pr checks 3; gh run watch 9; gh pr merge --help",
        "gh api repos/a/b/pulls --jq .title",
        "gh api graphql -f query='query { viewer { login } }'",
        "curl -d x=1 http://localhost:3000/a",
        "ssh web1 ls",
        "scp web1:a.log .",
        "kill 4312; lsof -ti:3000 | xargs kill",
    ],
)
def test_it_reaches_nobody(project, line):
    assert not words(project, line)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("gh pr merge 41 --admin", "protection_bypass"),
        ("git push --no-verify", "protection_bypass"),
        ("HUSKY=0 git push", "protection_bypass"),
        ("gh api -X PUT repos/a/b/branches/main/protection --input p.json", "protection_bypass"),
        ("gh repo create copy --public --source . --push", "publish"),
        ("gh gist create -p notes.md", "publish"),
        ("gh api -X PATCH repos/a/b -F private=false", "publish"),
        ("killall -9 node", "broad_kill"),
        ("ps aux | grep '[p]ython' | grep -v grep | awk '{print $2}' | xargs kill -9", "broad_kill"),
        ("npm run seed -- --force-reset", "database_destroy"),
    ],
)
def test_it_is_held_outright(project, line, code):
    assert project.codes(line) == {code} and words(project, line)


def test_only_a_repository_that_is_no_remote_is_traced(project):
    project.git("remote", "add", "origin", "git@github.com:acme/shop.git")
    assert not project.read("gh issue comment 3 -R acme/shop -b hi").values
    (value,) = project.read("gh issue comment https://github.com/other/cli/issues/3 -b hi").values
    assert value.value == "other/cli"
