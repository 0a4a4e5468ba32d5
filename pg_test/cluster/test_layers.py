"""The glue imports only downwards."""

import re

from harness.cluster import ROOT

LAYERS = {"server": 0, "shared": 1, "guard": 2, "workers": 2, "functions": 3, "hooks": 3}


def test_no_layer_imports_one_above_or_beside_it():
    imports = {
        (path.parent.name, imported)
        for path in ROOT.glob("src/*/*.rs")
        for listed in re.findall(r"crate::(\{[^}]*\}|\w+)", path.read_text())
        for imported in re.findall(r"\w+", listed)
        if imported in LAYERS and imported != path.parent.name
    }
    assert len(imports) > 5
    assert [(user, used) for user, used in imports if LAYERS[used] >= LAYERS[user]] == []
