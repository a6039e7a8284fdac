"""Cloud and cluster tools: a program's own table first, then the verb that it is given."""

import re
from itertools import pairwise

from msgspec.structs import replace

from agentguard.actions.shell.programs import network, rules
from agentguard.actions.shell.programs.databases import find_sql
from agentguard.actions.shell.programs.tools import launches, operands_of, ruled, sends, verb_of
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import DOWNLOADED, SECRET, TOKEN, Options, is_known, names
from agentguard.types import Effect, Role, Value
from agentguard.types.steps import Risk

_SELECTS = names(
    "--namespace --context --kube-context --kubeconfig --profile --region --project --subscription --repo"
)
_REACHES_IN = names("ssh exec run debug rsh send-command execute-command run-command shell ansible cmd.run")
_TAKES_SCRIPT = names("-c -C -a --command --cmd --scripts --script --commands --args")
_SHARES = names("gist upload upload-batch put-object")
_COPIES = names("cp sync mv copy copyto rsync put")
_PRINTS_TOKEN = names("print-access-token print-identity-token get-access-token get-login-password get-token")
_BUCKET = re.compile(r"\w\w+:")


def by_table_or_verb(shell: Shell, call: SimpleCommand) -> str | None:
    if (output := launches(shell, call)) is not None:
        return output
    if call.args[:1] in (["completion"], ["docker-env"]):
        return ""
    args = call.args[: call.args.index("--")] if "--" in call.args else call.args
    selects = _SELECTS | {"-n", "-l", "--selector"} if call.name in ("kubectl", "oc", "helm") else _SELECTS
    args = [word for before, word in pairwise(["", *args]) if word not in selects and before not in selects]
    if ruled(shell, replace(call, args=args)):
        return SECRET if {"token", "secret", "secrets"}.intersection(args) else None
    operands = operands_of(args)
    if _REACHES_IN.intersection([call.name, *operands]):
        _remote_commands(shell.child() if call.name in rules.RUNS_HERE else shell.elsewhere(), call)
    _uploads(shell, call, operands)
    if call.name not in ("gh", "glab"):
        find_sql(shell, call)
        sends(shell, args)
    elif SECRET in "".join(args):
        shell.note(Effect.SEND, Risk.EXFILTRATION)
    _by_verb(shell, operands, args)
    if _PRINTS_TOKEN.intersection(operands):
        return TOKEN
    return DOWNLOADED if call.name in ("aws", "gsutil") and args[-1:] == ["-"] else None


def _by_verb(shell: Shell, operands: list[str], args: list[str]) -> None:
    verb, index = verb_of(operands, args)
    if verb in rules.DESTRUCTIVE:
        shell.note(Effect.DELETE, Risk.TEARDOWN)
        shell.trace.values += [Value(Role.TARGET, "", w) for w in operands[index + 1 :][:1] if is_known(w)]
    elif verb in ("deploy", "publish"):
        shell.note(Effect.DEPLOY, Risk.DEPLOY if verb == "deploy" else Risk.PUBLISH)
    elif (
        verb in rules.READ_VERBS or not operands or (not verb and rules.READ_NOUNS.intersection(operands[:3]))
    ):
        shell.note(Effect.FETCH)
    else:
        shell.unusual(Effect.EXECUTE)


def _remote_commands(there: Shell, call: SimpleCommand) -> None:
    """What the tool is told to run on one of its machines."""
    args = call.args
    scripts = Options(args, _TAKES_SCRIPT).all(*_TAKES_SCRIPT)
    scripts += re.findall(r"""commands"?[=:]\s*\[?["']?([^"'\]\n]+)""", "\n".join(args))
    scripts += [word for before, word in pairwise(args) if before == "cmd.run"]
    if "--" in args:
        command = args[args.index("--") + 1 :]
    elif scripts := [script for script in scripts if " " in script]:
        command = ["\n".join(scripts)]
    else:
        start = next((n for n, word in enumerate(args) if word in _REACHES_IN), len(args))
        rest = Options(args[start + 1 :], names("-a --app -n -c --namespace -e"), until=0).operands
        named = call.name in names("kubectl oc lxc incus multipass nomad")  # the machine comes first
        command = rest[named:] if named or call.name in ("heroku", "railway") else []
    there.script(command[0], call.stdin) if len(command) == 1 else there.run(command, call.stdin)


def _uploads(shell: Shell, call: SimpleCommand, operands: list[str]) -> None:
    """Copies to a bucket, a gist or a paste site."""
    if _COPIES.isdisjoint(operands) and _SHARES.isdisjoint(operands):
        return
    files = [word for word in operands[1:] if not _BUCKET.match(word)]
    bucket = next((word for word in reversed(operands) if _BUCKET.match(word)), None)
    if _COPIES.intersection(operands) and bucket:
        files = [w for w in operands[1 : operands.index(bucket)] if not _BUCKET.match(w) and w not in _COPIES]
    elif not _SHARES.intersection(operands) or {"list", "view"}.intersection(operands):
        return
    sent = "".join(network.uploaded(shell, word, None) for word in files) + (call.stdin or "")
    if SECRET in sent:
        shell.note(Effect.SEND, Risk.EXFILTRATION)
    if sent and bucket:
        shell.reach(f"copy {', '.join(files)} to {bucket}")
    if sent and bucket and is_known(bucket):
        shell.trace.values.append(Value(Role.DESTINATION, "", bucket))


HANDLERS: dict[str, Handler] = dict.fromkeys(rules.CLOUD, by_table_or_verb)
