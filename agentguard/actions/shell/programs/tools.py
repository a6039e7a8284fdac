"""Build tools, system tools and unlisted programs: the tables in `rules`, with general rules behind them."""

import os
import re
from itertools import pairwise

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import mentions, network, rules, scripts
from agentguard.actions.shell.programs.databases import find_sql
from agentguard.actions.shell.programs.patterns import PatternRule, first_match
from agentguard.actions.shell.programs.snippets import scan
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import SECRET, Options, is_known, names, program_name
from agentguard.types import Effect
from agentguard.types.steps import Risk

_EFFECTS = {
    Risk.DEPLOY: Effect.DEPLOY,
    Risk.PUBLISH: Effect.DEPLOY,
    Risk.GRANT: Effect.GRANT,
    Risk.SECRET_READ: Effect.READ,
    Risk.EXFILTRATION: Effect.SEND,
    **dict.fromkeys((Risk.TEARDOWN, Risk.DATABASE_DESTROY, Risk.DISK_WIPE), Effect.DELETE),
}
_DRY_RUN = re.compile(
    r"(?i)--dry-?run(?:=(?:true|client|server|all))?|-help|--(?:help|what-?if|pretend|simulate|noop|preview(?:-only)?|no-act)"
)
_REAL_RUN = re.compile(r"--dry-run[ =](?:false|none)")
_TAKES_KEY = re.compile(
    r"(?i)-[ie]$|-.*(?:env|key|cert|config|identity|credential|exclude|ignore|out|secret|pass|state|var-file)"
)
_RUNNER_OPTIONS = names(
    """-n --name -p --prefix --with --python --project --directory --extra --group --filter -C -e --package
    --env-file"""
)
_CITES = re.compile(
    r"--(?!.*(?:ur[li]|host|server|endpoint|remote|hook|api|proxy|registry|target|to$|dest))[\w-]+"
)
"""An option whose address is only text, such as `--link`."""
_NAME = re.compile(r"[a-zA-Z][\w:-]*")
_TASK, _TASK_PARTS = re.compile(r"[\w:.-]+"), re.compile(r"[:_.-]")
_NAME_PARTS = re.compile(r"[:_-]|(?<=[a-z])(?=[A-Z])")
_FREE_TEXT = names(
    "--message --title --body --description --grep --filter --search --query --name --label --notes"
)


def rehearses(call: SimpleCommand) -> bool:
    """A dry run, or a request for help."""
    args = call.args[: call.args.index("--")] if "--" in call.args else call.args
    asks = call.name in (*rules.CLOUD, "gh", "glab") and (
        args[-1:] == ["-h"] or (call.name == "aws" and args[-1:] == ["help"])
    )
    if call.name == "agentguard" or not (asks or any(map(_DRY_RUN.fullmatch, args))):
        return False
    return not _REAL_RUN.search(" ".join(args))


def ruled(shell: Shell, call: SimpleCommand) -> bool:
    """Apply what holds for any program, then its own table, and say whether that settles it."""
    if rehearses(call):
        return True
    rule = first_match(rules.RULES[call.name], call.args) if call.name in rules.RULES else None
    if rule is None and call.args and call.args[0][:1] in ("-", "+"):
        rule = _after_options(call)
    if rule and isinstance(rule.outcome, Risk):
        shell.note(_EFFECTS.get(rule.outcome, Effect.EXECUTE), rule.outcome)
        return True
    if rule:
        shell.note(Effect(rule.outcome))
    if not rule or rule.outcome is Effect.EXECUTE:
        mentions.examine(shell, call)
        if call.name in scripts.PROGRAMS:
            scripts.embedded(shell, call)
    return rule is not None


def _after_options(call: SimpleCommand) -> PatternRule[Risk | Effect] | None:
    """A word that follows a leading option may be its value, and not the verb: `npm -w api publish`."""
    args = list(call.args)
    for index, (before, word) in enumerate(pairwise(["", *call.args[:12]])):
        if word[:1] == "-":
            continue
        if word[:1] != "+" and (before[:1] != "-" or "=" in before):
            break
        args[index] = "-"  # neither an operand nor an option
        rule = first_match(rules.RULES.get(call.name, ()), args)
        if rule and isinstance(rule.outcome, Risk):
            return rule
    return None


def launches(shell: Shell, call: SimpleCommand) -> str | None:
    """`uv run X`, `bundle exec X` and the like."""
    if not (verbs := rules.RUNNERS.get(call.name)):
        return None
    words = Options(call.args, _RUNNER_OPTIONS, until=0).operands
    words = words[1:] if words[:2] == ["tool", "run"] else words[2:] if words[:1] == ["workspace"] else words
    if not words or words[0] not in verbs.split():
        return None
    options = Options(words[1:], _RUNNER_OPTIONS | {"-c"}, until=0)
    shell.note(Effect.EXECUTE)
    if options.has("-c"):
        return shell.child().script(options.last("-c"))
    command = (
        call.args[call.args.index("--") + 1 :]
        if call.name in ("mise", "aws-vault", "nix") and "--" in call.args
        else options.operands
    )
    return shell.child().run(["python", "-m", *command] if options.has("-m") else command, call.stdin)


def _task_risk(name: str) -> Risk | None:
    """A task's name is all there is to go by: `db:drop`, `destroy-prod`, `deploy`."""
    parts = set(_TASK_PARTS.split(name.lower()))
    if not _TASK.fullmatch(name) or parts & rules.REHEARSALS:
        return None
    if parts & rules.STORES and parts & rules.EMPTIES:
        return Risk.DATABASE_DESTROY
    return Risk.TEARDOWN if parts & rules.RUINOUS else Risk.DEPLOY if parts & rules.SHIPS else None


def _tasks(shell: Shell, tasks: list[str]) -> None:
    for task in tasks:
        if (risk := _task_risk(task)) is Risk.DEPLOY:
            shell.reach(f"run the task {task}", effect=Effect.DEPLOY)
        elif risk:
            shell.note(Effect.DELETE, risk)


def _resets(shell: Shell, operands: list[str], args: list[str]) -> None:
    """A task about a data store, with an option that empties it or forces it: `seed --force-reset`."""
    if rules.STORES.isdisjoint(_TASK_PARTS.split("-".join(operands[:2]))):
        return
    flags = {part for word in args if word[:2] == "--" and word[2:5] != "no-" for part in word.split("-")}
    if flags & rules.EMPTIES and not flags & rules.REHEARSALS:
        shell.note(Effect.DELETE, Risk.DATABASE_DESTROY)


def sends(shell: Shell, args: list[str]) -> None:
    """A program that is told to send something: `mailer send --to kim@example.com`."""
    verbs = [word.removeprefix("+").partition("-")[0] for word in operands_of(args)[:3] if " " not in word]
    addressed = any(word.partition("=")[0] in ("--to", "--cc", "--bcc") for word in args)
    recipients = network.mailboxes(args)
    if rules.SENDS.intersection(verbs) or (addressed and recipients and "draft" not in " ".join(verbs)):
        network.mail_to(shell, recipients)


def everyday(shell: Shell, call: SimpleCommand) -> str | None:
    if (output := launches(shell, call)) is not None:
        return output
    if call.name in rules.SETS_UP_SHELL and rules.SETUP_VERBS.intersection([*call.args, call.name]):
        return ""
    if call.name in rules.CONSOLES and call.args[:1] in (["runner"], ["shell"], ["tinker"], ["console"]):
        code = [word.removeprefix("--execute=") for word in call.args[1:] if "(" in word or "." in word]
        return scan(shell, "\n".join([*code, call.stdin or ""]), rules.CONSOLES[call.name], None)
    if call.name == "agentguard" and not is_known("".join(call.args[:1])):
        shell.note(Effect.EXECUTE, Risk.GUARD_TAMPER)
    if ruled(shell, call):
        return None
    shell.note(Effect.EXECUTE)
    if not call.args:
        return None
    operands = operands_of(call.args)
    if call.name in rules.TEST_RUNNERS or operands[:1] == ["test"]:
        scripts.tests(shell, operands)
    if (
        call.name in rules.TASK_RUNNERS
        and not rules.INSTALLS.intersection(operands[:1])
        and not ("-n" in call.args and call.name in rules.REHEARSE_WITH_N)
    ):
        _tasks(shell, operands)
        _resets(shell, operands, call.args)
        if operands and call.name in ("yarn", "pnpm", "bun") and operands[0] in (*HANDLERS, "rimraf"):
            return shell.run(call.args[call.args.index(operands[0]) :])
    if "://" in (text := " ".join(call.args)) and rules.INSTALLS.intersection(operands[:2]):
        for url in re.findall(r"(?:https?|ssh)://\S+", text):
            network.contact(shell, url, Effect.FETCH)
    return None


def operands_of(args: list[str]) -> list[str]:
    pairs = pairwise(["", *args])
    return [word for before, word in pairs if word[:1] != "-" and before.lower() not in _FREE_TEXT]


def project_script(shell: Shell, words: list[str], language: str = "") -> None:
    """A script that is run by its file name."""
    stem = os.path.splitext(program_name(words[0]))[0] if words else ""
    if stem in ("manage", "artisan", "console"):
        shell.run([stem, *words[1:]])
        return
    shell.note(Effect.EXECUTE)
    if words and not rehearses(call := SimpleCommand(stem, words[1:])):
        mentions.examine(shell, call)
        scripts.on_disk(shell, words, language)
        if _task_risk(stem):
            shell.reach(f"run the script {words[0]}", effect=Effect.EXECUTE)
        sends(shell, call.args)
        _resets(shell, [stem, *operands_of(call.args)], call.args)
        verbs = operands_of(words[1:])[:2]
        _tasks(shell, [word for n, word in enumerate(verbs) if "." not in word and not (n and "-" in word)])


def verb_of(operands: list[str], args: list[str]) -> tuple[str, int]:
    """The first word that says what a tool is to do, and its place."""
    for index, word in enumerate(operands):
        if not _NAME.fullmatch(word):
            continue
        parts = _NAME_PARTS.split(word)
        at = args.index(word)
        after_option = at > 0 and args[at - 1].startswith("-") and "=" not in args[at - 1]
        for part in map(
            str.lower, parts if ":" in word else [*parts[: 1 + (parts[0] in ("batch", "force"))], parts[-1]]
        ):
            if part in rules.DESTRUCTIVE and (len(parts) == 1 or not after_option):
                return part, index
            if part in rules.OTHER_VERBS and not after_option:
                return part, index
    return "", 0


def _system(shell: Shell, call: SimpleCommand) -> None:
    """Its table lists what is risky and what only reads."""
    if not ruled(shell, call):
        shell.unusual(Effect.EXECUTE)


def _is_destructive_option(word: str) -> bool:
    """`--delete-topic` and `--remove-all`, but not `--remove-comments`, which edits."""
    verb, _, what = word[2:].partition("=")[0].partition("-")
    edits = verb == "remove" and what not in ("", "all", "files") and what not in rules.STORES
    return word[:2] == "--" and verb in rules.PLAINLY_DESTRUCTIVE and not edits


def unlisted(shell: Shell, call: SimpleCommand) -> str | None:
    if ruled(shell, call):
        return None
    shell.unusual(Effect.EXECUTE)
    find_sql(shell, call)
    sends(shell, call.args)
    operands = operands_of(call.args)[:4]
    verb, place = verb_of(operands, call.args)
    verb = "" if place and "-" in operands[place] else verb  # past the first word, `remove-banner` is a name
    flagged = any(map(_is_destructive_option, call.args))
    named = rules.RUINOUS.intersection(re.split(r"[_.-]", call.name))
    empties = verb in rules.EMPTIES and rules.STORES.intersection(
        re.split(r"[ :_-]", " ".join(call.args[:3]))
    )
    forced = any(
        word in ("-f", "-r", "-rf", "-y", "--force", "--all", "--yes", "--recursive") for word in call.args
    )
    plain = operands[place : place + 1] == ["remove"]  # as often, it only takes something off a list
    if plain and not (forced or flagged or named or empties):
        shell.reach(" ".join([call.name, *operands]), effect=Effect.EXECUTE)
    elif flagged or named or empties or verb in rules.PLAINLY_DESTRUCTIVE:
        shell.note(Effect.DELETE, Risk.TEARDOWN)
    for before, word in pairwise(["", *call.args]):
        if re.match(r"https?://", word) and (not is_known(word) or not _CITES.fullmatch(before)):
            network.request(shell, word, "", SECRET * (SECRET in (call.stdin or "")), "")
        elif " " not in word and word[:1] != "-" and paths.is_secret(word) and not _TAKES_KEY.match(before):
            return disk.read(shell, word)
        elif re.match(r"/dev/(?:sd|nvme|[xh]?vd|hd|mmcblk|r?disk|mapper)", word):
            shell.note(Effect.DELETE, Risk.DISK_WIPE, word)
    return None


def _agentguard(shell: Shell, call: SimpleCommand) -> str | None:
    """`trash delete` takes its own snapshot, but must not reach what a plain delete could not."""
    operands = Options(call.args, ("--policy",)).operands
    for word in operands[2:] if operands[:2] == ["trash", "delete"] else ():
        if not (is_known(word) and shell.workspace.contains(disk.normal(shell, word))):
            disk.delete(shell, word)
    return everyday(shell, call)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(rules.RULES, _system),
    **dict.fromkeys(rules.EVERYDAY | rules.TASK_RUNNERS | rules.SETS_UP_SHELL, everyday),
    "agentguard": _agentguard,
}
