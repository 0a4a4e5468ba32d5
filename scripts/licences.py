"""Prints the licences of the crates that the extension and the command are built from."""

import json
import subprocess
import sys
from pathlib import Path

NAMES = ("licen", "copying", "copyright", "notice")


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], text=True)


def main() -> None:
    tree = ["tree", "--edges=normal,no-proc-macro", "--prefix=none", "--no-default-features"]
    lines = cargo(*tree, f"--features={sys.argv[1]}") + cargo(*tree, "--package=sqlguard-cli")
    linked = {tuple(line.split()[:2]) for line in lines.splitlines()}
    users: dict[str, list[str]] = {}
    print("ONNX Runtime's licence and notices stand beside it, in pg_sqlguard_runtime/.\n")
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            print(crate["name"], crate["version"], crate["license"], crate["repository"] or "")
            # Crates that bundle C code keep its licence in a subfolder.
            for path in sorted(Path(crate["manifest_path"]).parent.rglob("*")):
                if path.name.lower().startswith(NAMES) and path.is_file() and path.suffix != ".rs":
                    users.setdefault(path.read_text(errors="replace"), []).append(crate["name"])
    for text, crates in users.items():
        print(f"\n{'=' * 80}\n{', '.join(dict.fromkeys(crates))}\n\n{text}")


if __name__ == "__main__":
    main()
