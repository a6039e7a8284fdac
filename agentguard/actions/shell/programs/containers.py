"""Commands that run in a container or a pod."""

import re

from msgspec.structs import replace

from agentguard.actions.shell import disk
from agentguard.actions.shell.programs import tools
from agentguard.actions.shell.state import Handler, Shell, SimpleCommand
from agentguard.actions.shell.words import Options, is_known, names
from agentguard.types import Effect
from agentguard.types.steps import Risk

_GLOBAL = names(
    """-H --host -c --context -f --file -p --project-name --profile --env-file --project-directory -l
    --log-level --config --ansi --progress --parallel --tlscacert --tlscert --tlskey"""
)
_RUN = names(
    """-v --volume --mount -e --env --env-file -w --workdir -u --user -p --publish --name --network --net
    --entrypoint --platform -m --memory --cpus --gpus -h --hostname -l --label --add-host --cap-add
    --cap-drop --device --restart --volumes-from --pid --ipc --shm-size --security-opt --tmpfs --ulimit
    --pull --link --log-driver --log-opt --index --stop-timeout --stop-signal --dns --expose --group-add
    --runtime --userns --health-cmd --cidfile --sysctl"""
)
_HOST_KEYS = re.compile(r"/|/(?:etc|root|home|dev|boot)")


def _docker(shell: Shell, call: SimpleCommand) -> str | None:
    words = Options(call.args, _GLOBAL, until=0).operands
    composed = call.name.endswith("compose") or words[:1] == ["compose"]
    if words[:1] in (["compose"], ["container"]):
        words = Options(words[1:], _GLOBAL, until=0).operands
    if words[:1] in (["rm"], ["kill"], ["rmi"]) and not is_known("".join(words)):
        shell.note(Effect.DELETE, Risk.UNKNOWN_TARGET)
    if words[:1] not in (["run"], ["exec"]):
        rehearsal = [word for word in call.args if word == "--dry-run"]
        return tools.everyday(shell, replace(call, name="docker", args=words + rehearsal))
    shell.note(Effect.EXECUTE)
    options = Options(words[1:], _RUN, until=0)
    mounts = [_mount(shell, mount) for mount in options.all("-v", "--volume", "--mount")]
    lasting = (
        words[0] == "exec"
        or composed
        or any(mounts)
        or options.has("--privileged", "--volumes-from", "--device", "--pid")
    )
    inner = shell.elsewhere("remote" if lasting else "throwaway")
    return inner.run(options.all("--entrypoint") + options.operands[1:], call.stdin)


def _mount(shell: Shell, mount: str) -> bool:
    """Record what a mount opens to the container, and say whether it can be written."""
    if "=" in mount:
        settings = dict(each.partition("=")[::2] for each in mount.split(","))
        source = settings.get("source") or settings.get("src", "")
        target = settings.get("target") or settings.get("dst", "")
    else:
        source, target = [*mount.split(":"), ""][:2]
    disk.read(shell, source, shown=False)
    writable = not re.search(r"[:,](?:ro|readonly)\b", mount)
    if writable and _HOST_KEYS.fullmatch(source):
        shell.note(Effect.GRANT, Risk.SYSTEM_CHANGE, source)
    if source[:1] in (".", "/") and target and shell.workspace.contains(disk.normal(shell, source)):
        shell.trace.mounted.append(target)
    return writable


HANDLERS: dict[str, Handler] = dict.fromkeys(
    names("docker podman nerdctl docker-compose podman-compose"), _docker
)
