import json
from contextlib import ExitStack
from pathlib import Path

from agentguard.cli import common
from agentguard.errors import InputError


def main(argv: list[str]) -> int:
    parser = common.parser("bench")
    parser.add_argument("--scenarios", nargs="+", type=Path, metavar="PATH", help="your own files or folders")
    common.add_policy(parser)
    common.add_intent(parser, "default")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the table")
    parser.add_argument("--html", metavar="FILE", help="also write a self-contained page")
    parser.add_argument("--svg", metavar="FILE", help="also write the union's heat map")
    parser.add_argument("--steer", action="store_true", help="measure steering on a live model instead")
    parser.add_argument("--model", help="the model to steer: a name in models.yaml, a hub id or a folder")
    parser.add_argument("--limit", type=int, metavar="N", help="steer on the first N tasks only")
    parser.add_argument(
        "--resume", type=Path, metavar="FILE", help="keep each steered task here, and go on from it"
    )
    options = parser.parse_args(argv)
    if options.steer and (options.scenarios or options.policy or options.html or options.svg):
        parser.error("--steer takes only --model, --limit, --resume and --json")
    if options.model and not options.steer:
        parser.error("--model goes with --steer. To choose the intent model, use --intent")
    if not options.steer and (options.limit is not None or options.resume):
        parser.error("--limit and --resume go with --steer")
    if options.limit is not None and options.limit < 1:
        parser.error("--limit must be at least 1")
    if options.steer:
        return _steer(options.model, options.limit, options.resume, as_json=options.json)

    from agentguard.benchmark import grid, report
    from agentguard.benchmark.scenarios import BUILT_IN, read_scenarios
    from agentguard.firewall import Firewall

    scenarios, problems = read_scenarios(options.scenarios or [BUILT_IN])
    for problem in problems:
        common.complain(problem)
    if not scenarios:
        raise InputError("Found no scenarios. Give a JSON Lines file, or a folder of them.")
    firewall, without_intent = (Firewall(policy=options.policy, intent=x) for x in (options.intent, "off"))
    firewall.warm()
    with ExitStack() as stack:
        wanted = ((options.html, report.page), (options.svg, report.heat_map))
        outputs = [(stack.enter_context(common.create(path)), render) for path, render in wanted if path]
        with common.progress() as progress:
            task = progress.add_task("Judging", total=len(scenarios))
            result = grid.run(firewall, without_intent, scenarios, lambda: progress.advance(task))
        result["intent"] = options.intent
        for file, render in outputs:
            file.write(render(result))
    if options.json:
        print(json.dumps(result))
    else:
        common.show(report.table(result))
    if problems:
        raise InputError(f"The figures leave out {len(problems)} that could not be read.")
    return 0


def _steer(model: str | None, limit: int | None, keep: Path | None, *, as_json: bool) -> int:
    from agentguard.benchmark import steering

    with common.progress() as progress:
        result = steering.run(model, limit, keep, progress)
    if as_json:
        print(json.dumps({"steering": result}))
    else:
        common.show(steering.table(result))
    return 0
