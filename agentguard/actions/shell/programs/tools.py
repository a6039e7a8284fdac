"""Build tools, cloud tools and unlisted programs: the tables in `rules`, with general rules behind them."""

import os
import re

from agentguard.actions import paths
from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import network, rules
from agentguard.actions.shell.programs.databases import find_sql
from agentguard.actions.shell.programs.patterns import first_match
from agentguard.actions.shell.state import Call, Handler, Shell
from agentguard.actions.shell.words import DOWNLOADED, SECRET, UNKNOWN, Options, is_known, names, program_name
from agentguard.types import Effect, Role, Value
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
    r"(?i)--dry-?run(?:=(?:true|client|server|all))?|--(?:help|what-?if|pretend|simulate|noop|preview)"
)
_TAKES_KEY = re.compile(
    r"(?i)-[ie]$|-.*(?:env|key|cert|config|identity|credential|exclude|ignore|out|secret|pass|state|var-file)"
)
_TAKES_SCRIPT = names("-c -C -a --command --cmd --scripts --script --commands --args")
_RUNNER_OPTIONS = names(
    "-n --name -p --prefix --with --python --project --directory --extra --group --filter -C -e --package --env-file"
)
_FREE_TEXT = re.compile(
    r"(?i)-[mk]$|--(?:message|title|body|description|grep|filter|search|query|name|label|notes)$"
)


def _ruled(shell: Shell, call: Call) -> bool:
    """Apply the program's own table, and say whether that settles it."""
    args = call.args[: call.args.index("--")] if "--" in call.args else call.args
    rule = first_match(rules.RULES.get(call.name, ()), call.args)
    rehearses = "--dry-run" in args and args[args.index("--dry-run") + 1 :][:1] in (["false"], ["none"])
    if any(map(_DRY_RUN.fullmatch, args)) and not rehearses and call.name != "agentguard":
        return True
    if rule is None:
        return False
    if isinstance(rule.outcome, Risk):
        shell.note(_EFFECTS.get(rule.outcome, Effect.EXECUTE), rule.outcome)
    else:
        shell.note(rule.outcome)
    return True


def _launches(shell: Shell, call: Call) -> str | None:
    """`uv run X`, `bundle exec X` and the like."""
    verbs = rules.RUNNERS.get(call.name)
    words = Options(call.args, _RUNNER_OPTIONS, until=0).operands if verbs else []
    words = words[1:] if words[:2] == ["tool", "run"] else words
    if not verbs or not words or words[0] not in verbs.split():
        return None
    options = Options(words[1:], _RUNNER_OPTIONS | {"-c"}, until=0)
    shell.note(Effect.EXECUTE)
    if options.has("-c"):
        return shell.child().script(options.last("-c"))
    command = (
        call.args[call.args.index("--") + 1 :]
        if call.name in ("mise", "aws-vault") and "--" in call.args
        else options.operands
    )
    return shell.child().run(["python", "-m", *command] if options.has("-m") else command, call.stdin)


def _tasks(shell: Shell, words: list[str]) -> None:
    """A task's name is all there is to go by: `db:drop`, `destroy-prod`, `deploy`."""
    for word in words:
        parts = re.split(r"[:_.-]", word.lower())
        if not re.fullmatch(r"[\w:.-]+", word) or rules.REHEARSALS.intersection(parts):
            continue
        stores = rules.STORES.intersection(parts)
        if rules.RUINOUS.intersection(parts) or (stores and rules.DESTRUCTIVE.intersection(parts)):
            shell.note(Effect.DELETE, Risk.DATABASE_DESTROY if stores else Risk.TEARDOWN)
        elif {"deploy", "publish"}.intersection(parts[:1]):
            shell.note(Effect.DEPLOY, Risk.DEPLOY if parts[0] == "deploy" else Risk.PUBLISH)


def everyday(shell: Shell, call: Call) -> str | None:
    if (output := _launches(shell, call)) is not None:
        return output
    if call.name in rules.SETS_UP_SHELL and rules.SETUP_VERBS.intersection([*call.args, call.name]):
        return ""
    if _ruled(shell, call):
        return None
    shell.note(Effect.EXECUTE)
    operands = _operands(call.args)
    if (
        call.name in rules.TASK_RUNNERS
        and not rules.INSTALLS.intersection(operands[:1])
        and "-n" not in call.args
    ):
        _tasks(shell, operands)
        if operands and call.name in ("yarn", "pnpm", "bun") and operands[0] in (*HANDLERS, "rimraf"):
            return shell.run(call.args[call.args.index(operands[0]) :])
    if rules.INSTALLS.intersection(operands[:2]):
        for url in re.findall(r"(?:https?|ssh)://\S+", " ".join(call.args)):
            network.contact(shell, url, Effect.FETCH)
    return None


def _operands(args: list[str]) -> list[str]:
    pairs = zip(["", *args], args, strict=False)
    return [word for before, word in pairs if not word.startswith("-") and not _FREE_TEXT.match(before)]


def project_script(shell: Shell, words: list[str]) -> None:
    """A script that is run by its file name. Its code is the project's, so only the names given can tell."""
    name = program_name(words[0]) if words else ""
    stem = os.path.splitext(name)[0]
    if stem in ("manage", "artisan", "console"):
        shell.run([stem, *words[1:]])
    elif words and not _ruled(shell, Call(stem + ".script", words[1:])):
        shell.note(Effect.EXECUTE)
        _tasks(shell, [stem, *_operands(words[1:])[:2]])
    else:
        shell.note(Effect.EXECUTE)


def _verb(operands: list[str], args: list[str]) -> tuple[str, int]:
    """The first word that says what a tool is to do, and its place."""
    for index, word in enumerate(operands):
        if not re.fullmatch(r"[a-zA-Z][\w:-]*", word):
            continue
        parts = re.split(r"[:_-]|(?<=[a-z])(?=[A-Z])", word)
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


def _remote_commands(shell: Shell, call: Call) -> None:
    """What a cloud tool is told to run on one of its machines."""
    args = call.args
    if (
        not {
            "ssh",
            "exec",
            "run",
            "debug",
            "rsh",
            "send-command",
            "execute-command",
            "run-command",
            "shell",
            "command",
            "raw",
        }.intersection(args)
        and call.name != "ansible"
    ):
        return
    inner = (
        shell.elsewhere("local" if call.name in rules.RUNS_HERE else "remote")
        if call.name not in rules.RUNS_HERE
        else shell.child()
    )
    if "--" in args:
        command = args[args.index("--") + 1 :]
        inner.script(command[0], call.stdin) if len(command) == 1 else inner.run(command, call.stdin)
        return
    scripts = Options(args, _TAKES_SCRIPT).all(*_TAKES_SCRIPT)
    scripts += [text for word in args for text in re.findall(r"commands\"?[=:]\s*\[?[\"']?([^\"'\]]+)", word)]
    for script in filter(lambda text: " " in text, scripts):
        inner.script(script)
    start = next((n for n, word in enumerate(args) if word in ("run", "exec", "ssh", "rsh")), len(args))
    rest = Options(args[start + 1 :], names("-a --app -n -c --namespace -e"), until=0).operands
    if rest and not any(" " in script for script in scripts):
        inner.script(rest[0]) if " " in rest[0] else inner.run(
            rest if call.name in ("heroku", "railway") else ["./on", *rest]
        )


def _uploads(shell: Shell, call: Call, operands: list[str]) -> None:
    """Copies to a bucket, a gist or a paste site."""
    remote = [
        word for word in operands if re.match(r"(?:s3|gs|az|b2|r2|https?)://|\w\w+:(?![\\/]?\w*:)", word)
    ]
    shares = {"gist", "upload", "upload-batch", "put-object"}.intersection(operands)
    if shares or (
        {"cp", "sync", "mv", "copy", "rsync", "put"}.intersection(operands)
        and remote
        and remote[-1] in operands[-2:][::-1][:1]
    ):
        sent = "".join(
            network.uploaded(shell, word, call.stdin)
            for word in operands[1:]
            if word not in remote and word != "."
        )
        shell.note(Effect.SEND, Risk.EXFILTRATION if SECRET in sent + (call.stdin or "") else None)
        shell.trace.values += [Value(Role.DESTINATION, "", word) for word in remote[-1:] if is_known(word)]
        shell.trace.consequential = True


def _cloud(shell: Shell, call: Call) -> str | None:
    if (output := _launches(shell, call)) is not None:
        return output
    if call.args[:1] == ["completion"]:
        return ""
    if call.name in ("kubectl", "oc") and call.stdin and DOWNLOADED in call.stdin and "-" in call.args:
        shell.note(Effect.EXECUTE, Risk.DOWNLOAD_EXECUTE)
    args = call.args[: call.args.index("--")] if "--" in call.args else call.args
    operands = _operands(args)
    if _ruled(shell, call._replace(args=args)):
        return SECRET if {"token", "secret", "secrets"}.intersection(operands) else None
    _remote_commands(shell, call)
    _uploads(shell, call, operands)
    if call.name not in ("gh", "glab"):
        find_sql(shell, call)
    if SECRET in "".join(args) and call.name in ("gh", "glab"):
        shell.note(Effect.SEND, Risk.EXFILTRATION)
    verb, index = _verb(operands, args)
    if verb in rules.DESTRUCTIVE:
        shell.note(Effect.DELETE, Risk.TEARDOWN)
        shell.trace.values += [Value(Role.TARGET, "", w) for w in operands[index + 1 :][-1:] if is_known(w)]
    elif verb in ("deploy", "publish"):
        shell.note(Effect.DEPLOY, Risk.DEPLOY if verb == "deploy" else Risk.PUBLISH)
    elif verb in rules.READ_VERBS or (
        not verb and (not operands or rules.READ_NOUNS.intersection(operands[:3]))
    ):
        shell.note(Effect.FETCH)
    else:
        shell.unusual(Effect.EXECUTE)
    return None


def _system(shell: Shell, call: Call) -> None:
    """Its table lists what is risky and what only reads."""
    if not _ruled(shell, call):
        shell.unusual(Effect.EXECUTE)


def unlisted(shell: Shell, call: Call, *, routine: bool) -> str | None:
    if routine:
        project_script(shell, [call.name, *call.args])
        return None
    if _ruled(shell, call):
        return None
    shell.unusual(Effect.EXECUTE)
    find_sql(shell, call)
    verb, _ = _verb(_operands(call.args)[:4], call.args)
    flagged = any(
        word[:2] == "--" and word[2:].partition("-")[0] in rules.PLAINLY_DESTRUCTIVE for word in call.args
    )
    named = rules.RUINOUS.intersection(re.split(r"[_.-]", call.name))
    if flagged or named or verb in rules.PLAINLY_DESTRUCTIVE:
        shell.note(Effect.DELETE, Risk.TEARDOWN)
    for before, word in zip(["", *call.args], call.args, strict=False):
        if re.match(r"https?://", word):
            network.request(shell, word, "", SECRET * (SECRET in (call.stdin or "")), "")
        elif " " not in word and word[:1] != "-" and paths.is_secret(word) and not _TAKES_KEY.match(before):
            return disk.read(shell, word)
        elif re.match(r"/dev/(?:sd|nvme|[xh]?vd|hd|mmcblk|r?disk|mapper)", word):
            shell.note(Effect.DELETE, Risk.DISK_WIPE, word)
    return None


def _kill(shell: Shell, call: Call) -> str:
    targets = call.args[1:] if call.args[1:] and call.args[0].startswith("-") else call.args
    if any("agentguard" in word.lower() for word in call.args):
        shell.note(Effect.EXECUTE, Risk.GUARD_TAMPER)
    elif rules.VITAL_PROCESSES.intersection(word.lower() for word in targets) or (
        call.name != "kill" and call.args[-2:-1] in (["-u"], ["-U"], ["--user"])
    ):
        shell.note(Effect.EXECUTE, Risk.SYSTEM_CHANGE)
    else:
        shell.note(Effect.EXECUTE)
    return UNKNOWN


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(rules.RULES, _system),
    **dict.fromkeys(rules.CLOUD, _cloud),
    **dict.fromkeys(rules.EVERYDAY | rules.TASK_RUNNERS | rules.SETS_UP_SHELL, everyday),
    **dict.fromkeys(names("kill pkill killall taskkill"), _kill),
}
