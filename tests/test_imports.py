"""Imports run one way: along the path of the sound, and from the benchmarks and the trainer towards the package."""

import ast
import re

from tests.helpers import ROOT

# Each part may import only those before it.
ORDER = [
    *("errors", "atomic", "backend", "assets", "notes", "options"),
    *("audio", "frontend", "networks", "decoding", "models", "midi", "engine"),
    *("metrics", "score", "offline", "live", "monitor", "cli", "__main__", "train", "bench"),
]
SIGNAL_PATH = ("frontend", "networks", "decoding", "engine")


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def place(module):
    return ORDER.index(module.removeprefix("rtamt.").split(".")[0])


def test_each_part_imports_only_those_before_it():
    paths = {path for top in ("rtamt", "train", "bench") for path in (ROOT / top).rglob("*.py")}
    backwards = [
        (module, name)
        for path in paths - {ROOT / "rtamt/__init__.py"}
        for module in [".".join(path.relative_to(ROOT).with_suffix("").parts)]
        for name in imports(path)
        if re.match(r"(rtamt|train|bench)\.", name) and place(name) > place(module)
    ]
    assert len(paths) > 100
    assert backwards == []


def test_the_signal_path_knows_no_devices_threads_or_files():
    used = {
        name.split(".")[0]
        for part in SIGNAL_PATH
        for path in (ROOT / "rtamt" / part).glob("*.py")
        for name in imports(path)
    }
    assert "jax" in used
    assert not used & {"av", "pathlib", "rtmidi", "sounddevice", "subprocess", "threading"}


def test_the_design_page_lists_the_folders_in_that_order():
    listed = re.findall(r"^\| `(?:rtamt/)?(\w+)/` ", (ROOT / "docs/design.md").read_text(), re.MULTILINE)
    assert listed == [
        name for name in ORDER[ORDER.index("audio") :] if (ROOT / "rtamt" / name).is_dir() or (ROOT / name).is_dir()
    ]
