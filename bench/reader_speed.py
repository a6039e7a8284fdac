"""One read by a tuned reader, beside the same model under plain transformers and under ONNX Runtime.

    python bench/reader_speed.py [--intent PROBE] [--device cuda]

Every contender reads all the layers of the same random tokens, and they take turns. ONNX Runtime is timed on
a CPU, where `onnx` and `onnxruntime` are installed.
"""

import argparse
import statistics
import tempfile
from importlib.util import find_spec
from time import perf_counter

import torch

from agentguard.intent import load_probe
from agentguard.intent.models import fetch, load_trunk
from agentguard.intent.tuned.reader import Reader


def plain(model):
    return lambda rows: model(torch.tensor(rows, device=model.device)).last_hidden_state[:, 0].cpu()


def onnx_runtime(model, folder):
    from onnxruntime import InferenceSession, SessionOptions
    from onnxruntime.quantization import quantize_dynamic

    class Summary(torch.nn.Sequential):
        def forward(self, ids):
            return self[0](ids).last_hidden_state[:, 0]

    exact, small, axes = f"{folder}/float32.onnx", f"{folder}/int8.onnx", {"ids": [0, 1]}
    example = (torch.ones(1, 16, dtype=torch.long),)
    torch.onnx.export(
        Summary(model).eval(), example, exact, input_names=["ids"], dynamic_axes=axes, dynamo=False
    )
    quantize_dynamic(exact, small, op_types_to_quantize=["MatMul"])
    options = SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # or it slows the next contender
    for name, path in (("float32", exact), ("int8", small)):
        session = InferenceSession(path, options)
        yield f"ONNX Runtime, {name}", lambda rows, session=session: session.run(None, {"ids": rows})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--intent", default="default")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    probe, on_gpu = load_probe(options.intent), options.device != "cpu"
    folder, depth = fetch(probe.info.model, probe.info.revision), probe.info.layer
    rivals = {"AgentGuard": Reader(probe.network(folder, options.device), graphs=on_gpu).read}
    if not on_gpu:
        rivals["AgentGuard, float32"] = Reader(probe.network(folder, "cpu", "float32")).read
    for dtype in ("bfloat16", "float32"):
        rivals[f"transformers, {dtype}"] = plain(model := load_trunk(folder, depth, options.device, dtype))
    if not on_gpu and find_spec("onnxruntime"):
        with tempfile.TemporaryDirectory() as scratch:
            rivals.update(onnx_runtime(model, scratch))
    for shape in [(1, 64), (1, 128), (1, 384), *[(32, 128), (256, 128)] * on_gpu]:
        rows, times = torch.randint(5, 20_000, shape).tolist(), {name: [] for name in rivals}
        for _ in range(options.rounds + 1):
            for name, read in rivals.items():
                started = perf_counter()
                with torch.inference_mode():
                    read(rows)
                times[name].append((perf_counter() - started) * 1000)
        figures = (f"{name} {statistics.median(taken[1:]):.2f}" for name, taken in times.items())
        print(f"{shape[0]} x {shape[1]} tokens, ms:", "; ".join(figures), flush=True)


if __name__ == "__main__":
    main()
