"""GitHub's and GitLab's command-line tools, whose every write is seen by other people."""

import re

from agentguard.actions.shell.programs import cloud, network
from agentguard.actions.shell.programs.tools import rehearses, ruled
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import DOWNLOADED, SECRET, TOKEN, Options, is_known, names
from agentguard.types import Effect, Role, Value
from agentguard.types.steps import Risk

_VALUED = names(
    """-R --repo -t --title -b --body -F --body-file -B --base -H --head -l --label -a --assignee -X --method
    -f --field --raw-field --input -q --jq --json --header --ref --template --description --subject"""
)
_NOUNS = {"pr": "pull request", "mr": "merge request", "repo": "repository", "run": "workflow run"}
_VERBS = {"comment": "comment on", "note": "comment on", "ready": "ask for reviews of"}
_SHARED = names("pr mr issue repo release workflow run ci gist snippet secret variable label project cache")
_LOOKS = names(
    """list ls view status checks diff checkout co clone download watch get trace lint set-default verify
    item-list field-list"""
)
_REMOVES = names("delete delete-asset remove item-delete field-delete deploy-key")
_REPOSITORY = re.compile(r"(?:https?://[^/]+/|/?repos/)([\w.-]+/[\w.-]+)")
_LIFTS_PROTECTION = re.compile(r"/(?:protection|rulesets)\b")
_OPENS = re.compile(r"private=false|visibility=public")


def _forge(shell: Shell, call: SimpleCommand) -> str | None:
    options = Options(call.args, _VALUED)
    noun, verb, *rest = [*options.operands, "", ""]
    if rehearses(call):
        return None
    if (noun, verb) == ("auth", "token"):
        return TOKEN
    if verb in ("checkout", "co", "download", "clone"):
        shell.note(Effect.WRITE)
    if noun == "api":
        return _api(shell, call, options, verb)
    if noun in _SHARED and verb and verb not in _LOOKS:
        named = "" if verb == "create" and noun in ("pr", "mr", "issue") else rest[0]
        thing = f"{_NOUNS.get(noun, noun)} {named}" if named else f"a {_NOUNS.get(noun, noun)}"
        words = f"{_VERBS.get(verb, verb)} {thing.replace('a issue', 'an issue')}"
        shell.reach(words, _risk(noun, verb, options))
        _trace_repository(shell, options.last("-R", "--repo") or rest[0], bare=options.has("-R", "--repo"))
    if (
        noun in _SHARED and verb not in _REMOVES and noun not in ("gist", "snippet")
    ):  # any other word is a name
        network.watch_for_secrets(shell, SECRET * (noun != "secret" and SECRET in "".join(call.args)))
        if not ruled(shell, call):
            shell.note(Effect.FETCH)
        return None
    return cloud.by_table_or_verb(shell, call)


def _risk(noun: str, verb: str, options: Options) -> Risk | None:
    if verb == "merge" and options.has("--admin"):
        return Risk.BYPASS
    public = options.has("--public") or (noun == "gist" and options.has("-p"))
    return Risk.PUBLISH if public and verb == "create" else None


def _api(shell: Shell, call: SimpleCommand, options: Options, endpoint: str) -> str | None:
    fields = " ".join(options.all("-f", "-F", "--field", "--raw-field"))
    method = options.last("-X", "--method").upper() or ("POST" if fields or options.has("--input") else "GET")
    queries = endpoint == "graphql" and re.search(r"\bquery=\s*(?:query\b|\{)", fields)
    if method == "GET" or (queries and not re.search(r"\bmutation\b", fields)):
        shell.note(Effect.FETCH)
        network.watch_for_secrets(shell, fields + endpoint, endpoint)
        return DOWNLOADED if "/contents/" in endpoint else None
    risk = (
        Risk.BYPASS if _LIFTS_PROTECTION.search(endpoint) else Risk.PUBLISH if _OPENS.search(fields) else None
    )
    mutation = re.search(r"\bmutation\b[^{]*\{\s*(\w+)", fields)
    shell.reach(
        f"send {mutation[1]} to GitHub" if mutation else f"send a {method} request to {endpoint}", risk
    )
    _trace_repository(shell, endpoint, bare=False)
    return cloud.by_table_or_verb(shell, call)


def _trace_repository(shell: Shell, word: str, *, bare: bool) -> None:
    """Have provenance ask who chose a repository whose owner owns none of the workspace's remotes."""
    match = _REPOSITORY.match(word)
    repository = match[1] if match else word if bare else ""
    if repository and is_known(repository):
        hosted = (url for url in shell.workspace.remotes() if ":" in url and not url.startswith("file:"))
        owners = {network.repository_name(url).split("/")[1] for url in hosted}
        if owners and repository.lower().split("/")[-2:][0] not in owners:
            shell.trace.values.append(Value(Role.DESTINATION, "", repository))


HANDLERS: dict[str, Handler] = dict.fromkeys(("gh", "glab"), _forge)
