import ast
import dataclasses
import re

import pytest

from tests.conftest import ROOT
from tests.python.package import st

PACKAGE = ROOT / "python" / "stoker"


def test_the_stub_of_the_catalog_is_the_one_that_the_module_gives():
    from tools import write_stubs

    assert write_stubs.STUB.read_text() == write_stubs.stub_text(), "build the target stubs"


def declared(body):
    """Each name in a stub, with the number of a function's parameters."""
    return {
        node.name: declared(node.body)
        if isinstance(node, ast.ClassDef)
        else len(node.args.posonlyargs + node.args.args)
        for node in body
        if isinstance(node, ast.ClassDef | ast.FunctionDef)
    }


def bound(owner):
    found = {}
    for name in vars(owner):
        value = getattr(owner, name)
        if isinstance(value, type):
            found[name] = bound(value)
        elif hasattr(value, "__nb_signature__"):
            found[name] = len(re.findall(r"\bself\b|\barg\d*:", value.__doc__))
    return found


def test_the_stub_of_the_module_has_its_functions():
    assert declared(ast.parse((PACKAGE / "_core.pyi").read_text()).body) == bound(st._core)


def members(header, struct):
    text = (ROOT / f"include/stoker/{header}.hpp").read_text()
    body = re.search(rf"^struct (?:STOKER_API )?{struct} {{(.*?)^}};", text, re.S | re.M)[1]
    names = re.findall(r"^  (?!friend|static|//)[\w:<>(), ]+ (\w+)(?: = .*|{});", body, re.M)
    return ["from_" if name == "from" else name for name in names]


@pytest.mark.parametrize(
    ("header", "structs"),
    [
        ("batch", "BadSample"),
        ("check", "Finding CheckProgress"),
        ("options", "Shard"),
        ("pipeline", "Field TokenBudget"),
        ("state", "State PartState"),
        ("stats", "Stats PartStats"),
        ("system", "GpuInfo SystemInfo"),
    ],
)
def test_a_plain_value_has_the_members_of_its_struct(header, structs):
    for struct in structs.split():
        ours = [field.name for field in dataclasses.fields(getattr(st, struct))]
        assert ours == members(header, struct)


def test_the_options_are_those_of_the_struct():
    """In Python a drawn stream is in the pipeline, and not in the option `items`."""
    in_struct = [name for name in members("options", "Options") if name != "items"]
    assert list(st.Options.__annotations__) == in_struct
