"""Spin checks the models in specs/model, and finds each fault in their README once its fix is switched off."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.servers import program

pytestmark = pytest.mark.slow

FOLDER = Path(__file__).parents[2] / "specs/model"
README = (FOLDER / "README.md").read_text()
MODELS = sorted(path.stem for path in FOLDER.glob("*.pml") if path.stem != "run")
FAULTS = re.findall(r"^\| `(\w+)` \| `(NO_\w+)` \| .* \| `(\w+)` \|$", README, re.M)
"""Each is a model, a switch, and the property that then fails."""


class NoVerdictError(Exception):
    """The search was cut short, or the model itself is at fault."""


class Verifier:
    """The program that Spin makes from one model. With `switch`, it stops at a counterexample, so is not optimised."""

    def __init__(self, folder, model, switch=None):
        self.folder = folder
        shutil.copytree(FOLDER, folder, dirs_exist_ok=True)
        self.run(program("spin"), *([f"-D{switch}"] if switch else []), "-a", f"{model}.pml")
        self.run(program("gcc"), "-O0" if switch else "-O1", "-w", "-DNOREDUCE", "-DMEMLIM=1024", "-o", "pan", "pan.c")

    def run(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def holds(self, name, depth=10_000):
        """Say whether a property holds in every state, or has a counterexample."""
        said = self.run("./pan", "-a", "-n", "-w22", f"-m{depth}", "-N", name)
        if f"+ ({name})" not in said or "Full statespace search" not in said or "depth too small" in said:
            raise NoVerdictError(said)
        if re.search(r"^pan:1: (assertion violated  !\(|acceptance cycle)", said, re.M):
            return False
        if "errors: 0" not in said or "Search not completed" in said:
            raise NoVerdictError(said)
        return True


def source(model):
    return (FOLDER / f"{model}.pml").read_text()


def properties(model):
    return re.findall(r"^ltl (\w+)", source(model), re.M)


def is_an_example(name):
    """Such a formula denies that something can happen, so its counterexample shows that the model gets that far."""
    return name.startswith("can_")


@pytest.mark.parametrize("model", MODELS)
def test_the_protocol_has_its_properties_and_reaches_its_examples(tmp_path, model):
    verifier, names = Verifier(tmp_path, model), [*properties(model), "comes_to_rest"]
    assert {name: verifier.holds(name) for name in names} == {name: not is_an_example(name) for name in names}


@pytest.mark.parametrize(("model", "switch", "name"), FAULTS)
def test_without_its_fix_a_fault_is_found(tmp_path, model, switch, name):
    assert not Verifier(tmp_path, model, switch).holds(name)


@pytest.mark.parametrize("model", MODELS)
def test_every_switch_is_tried_and_every_property_can_fail(model):
    listed = [(switch, name) for each, switch, name in FAULTS if each == model]
    assert {switch for switch, _ in listed} == set(re.findall(r"\bNO_[A-Z_]+", source(model)))
    promised = {name for name in properties(model) if not is_an_example(name)}
    assert promised == {name for _, name in listed} - {"comes_to_rest"}
    assert promised < set(properties(model)), "it has no example"
    assert [name for name in promised if f"| `{name}` | " not in README] == []


def test_a_search_that_is_cut_short_gives_no_verdict(tmp_path):
    with pytest.raises(NoVerdictError, match="depth too small"):
        Verifier(tmp_path, "versions").holds("bound_means_the_same_words", depth=5)


def test_a_model_that_gets_stuck_gives_no_verdict(tmp_path):
    (tmp_path / "stuck.pml").write_text(
        "bool quiet;\ninline start() { skip }\ninline event() { skip; false }\ninline work() { quiet = true }\n"
        '#include "run.pml"\nltl bounded { [] (quiet < 2) }\n'
    )
    with pytest.raises(NoVerdictError, match="assertion violated 0"):
        Verifier(tmp_path, "stuck").holds("bounded")
