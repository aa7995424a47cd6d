"""Compares two folders of rustdoc JSON, and fails if a program written against the first could break on the second.

Items go by the paths that a program can import, through re-exports and across the crates, so they may move freely.
Types in signatures go by their last name, for the same reason.
"""

import json
import sys
from pathlib import Path
from typing import Any

Json = Any
FORMAT = 57
# Auto traits that no stable program can name.
UNSTABLE = {"Freeze", "UnsafeUnpin", "StructuralPartialEq", "TrivialClone"}


class Api:
    def __init__(self, folder: Path) -> None:
        self.crates: dict[str, Json] = {file.stem: json.loads(file.read_text()) for file in folder.glob("*.json")}
        # What a program may rely on, with its signature.
        self.offers: dict[str, str] = {}
        # Lists that a program may have written out in full, so that nothing can be added to them.
        self.closed: dict[str, set[str]] = {}
        self.definitions = {
            tuple(summary["path"]): (crate, crate["index"][key])
            for crate in self.crates.values()
            for key, summary in crate["paths"].items()
            if summary["crate_id"] == 0 and key in crate["index"]
        }
        for name, crate in self.crates.items():
            if crate["format_version"] != FORMAT:
                sys.exit(f"rustdoc writes format {crate['format_version']}, and this script reads {FORMAT}")
            self.add(crate, crate["index"][str(crate["root"])], name)

    def add(self, crate: Json, item: Json, path: str) -> None:
        ((kind, inner),) = item["inner"].items()
        parts = ("sig", "generics", "type", "bounds") if kind != "struct_field" else ()
        signature = {part: inner[part] for part in parts if part in inner} or kind
        self.offers[path] = f"{kind} {spell(crate, inner if kind == 'struct_field' else signature)}"
        if kind == "module":
            self.add_module(crate, inner, path)
        elif kind == "function":
            self.offers[path] += str([inner["header"][flag] for flag in ("is_async", "is_unsafe")])
            self.offer_if(inner["header"]["is_const"], f"{path} as a const fn")
        elif kind in ("struct", "variant"):
            self.add_fields(crate, item, inner["kind"], path)
        elif kind == "enum":
            self.add_members(crate, inner["variants"], path, is_closed=is_exhaustive(item))
        elif kind == "trait":
            self.add_members(crate, inner["items"], path, is_closed=False)
            self.closed[path] = {member["name"] for member in items(crate, inner["items"]) if is_required(member)}
            self.offer_if(inner["is_dyn_compatible"], f"dyn {path}")
        if kind in ("struct", "enum"):
            self.add_impls(crate, inner["impls"], path)

    def offer_if(self, condition: bool, what: str) -> None:
        if condition:
            self.offers[what] = ""

    def add_module(self, crate: Json, module: Json, path: str) -> None:
        for item in items(crate, module["items"]):
            use = item["inner"].get("use")
            if use is None:
                self.add(crate, item, f"{path}::{item['name']}")
                continue
            key = str(use["id"])
            origin = tuple(crate["paths"].get(key, {}).get("path", [use["source"]]))
            found = (crate, crate["index"][key]) if key in crate["index"] else self.definitions.get(origin)
            if found is None:
                self.offers[f"{path}::{use['name']}"] = "::".join(origin)
            else:
                self.add(*found, path if use["is_glob"] else f"{path}::{use['name']}")

    def add_members(self, crate: Json, ids: list[Json], path: str, *, is_closed: bool) -> None:
        members = items(crate, ids)
        for member in members:
            self.add(crate, member, f"{path}::{member['name']}")
        if is_closed and len(members) == len(ids):
            self.closed[path] = {member["name"] for member in members}

    def add_fields(self, crate: Json, item: Json, layout: Json, path: str) -> None:
        fields = next(iter(layout.values())) if isinstance(layout, dict) else []
        if isinstance(fields, dict):
            fields = fields["fields"] + [None] * fields["has_stripped_fields"]
        self.add_members(crate, fields, path, is_closed=is_exhaustive(item))

    def add_impls(self, crate: Json, ids: list[Json], path: str) -> None:
        for impl in (item["inner"]["impl"] for item in items(crate, ids)):
            if impl["trait"] is None:
                self.add_members(crate, impl["items"], path, is_closed=False)
            elif not impl["blanket_impl"] and not impl["is_negative"]:
                trait, target = spell(crate, impl["trait"]), spell(crate, impl["for"])
                self.offer_if(trait not in UNSTABLE, f"{path}: impl {trait} for {target}")


def items(crate: Json, ids: list[Json]) -> list[Json]:
    """Those of `ids` that are public, since rustdoc has left the others out."""
    return [crate["index"][str(key)] for key in ids if str(key) in crate["index"]]


def is_exhaustive(item: Json) -> bool:
    return "non_exhaustive" not in item["attrs"]


def is_required(member: Json) -> bool:
    (inner,) = member["inner"].values()
    return not (inner.get("has_body") or inner.get("value" if "value" in inner else "type"))


def spell(crate: Json, node: Json) -> str:
    """A signature as text, without the ids, module paths and parameter names that may change."""
    if isinstance(node, list):
        return ", ".join(spell(crate, part) for part in node)
    if not isinstance(node, dict):
        return str(node)
    if "path" in node and "id" in node:
        name = crate["paths"].get(str(node["id"]), {}).get("path", node["path"].split("::"))[-1]
        return f"{name}<{spell(crate, node['args'])}>" if node["args"] else str(name)
    if "is_c_variadic" in node:
        inputs = [["self", kind] if name == "self" else kind for name, kind in node["inputs"]]
        return f"({spell(crate, inputs)}) -> {spell(crate, node['output'])}"
    if node.keys() in ({"resolved_path"}, {"angle_bracketed"}, {"type"}, {"args", "constraints"}):
        return spell(crate, [part for part in node.values() if part])
    return " ".join(f"{key}({spell(crate, part)})" for key, part in node.items() if part)


def breaks(old: Api, new: Api) -> list[str]:
    found = []
    for path, signature in old.offers.items():
        if path not in new.offers:
            found.append(f"{path} is gone")
        elif new.offers[path] != signature:
            found.append(f"{path} has changed\n  from {signature}\n  to   {new.offers[path]}")
    for path, members in old.closed.items():
        if path in new.offers and path not in new.closed:
            found.append(f"{path} can no longer be built or matched in full")
        elif added := new.closed.get(path, set()) - members:
            found.append(f"{path} now needs {', '.join(sorted(added))}")
    return sorted(found)


def main() -> None:
    old, new = (Api(Path(folder)) for folder in sys.argv[1:])
    if not old.offers:
        sys.exit(f"there is no rustdoc JSON in {sys.argv[1]}")
    if found := breaks(old, new):
        sys.exit("\n".join(found))
    print(f"All {len(old.offers)} released items of {', '.join(sorted(old.crates))} still hold.")


if __name__ == "__main__":
    main()
