"""Writes the client's TypedDicts from the structs that the daemon answers with.

The client runs on Python 3.10, which lacks `NotRequired`, so optional keys go into a base class.
"""

import keyword
from pathlib import Path

from msgspec import inspect

from gpu_inventory.api import fit_bodies
from gpu_inventory.api.routes import ROUTES

FOLDER = Path(__file__).parent.parent / "daemon/gpu_inventory/client"

_NOTE = "Written by `make generated`."
_SCALARS = {
    inspect.StrType: "str",
    inspect.LiteralType: "str",  # A newer daemon may add values.
    inspect.IntType: "int",
    inspect.FloatType: "float",
    inspect.BoolType: "bool",
    inspect.NoneType: "None",
    inspect.AnyType: "Any",
}


class _Module:
    def __init__(self, structs, earlier=()):
        self.earlier, self.imported, self.classes = earlier, set(), {}
        for struct in structs:
            self._annotation(inspect.type_info(struct))

    def _annotation(self, info):
        match info:
            case inspect.Metadata():
                return self._annotation(info.type)
            case inspect.UnionType():
                return " | ".join(sorted(map(self._annotation, info.types), key="None".__eq__))
            case inspect.ListType() | inspect.VarTupleType():
                return f"list[{self._annotation(info.item_type)}]"
            case inspect.DictType():
                return f"dict[str, {self._annotation(info.value_type)}]"
            case inspect.StructType():
                return self._class(info)
        return _SCALARS[type(info)]

    def _class(self, info):
        name = info.cls.__name__
        if name in self.earlier:
            self.imported.add(name)
        elif name not in self.classes:
            for base in info.cls.__bases__:
                if base.__module__.startswith("gpu_inventory.api") and not self.earlier:
                    self._annotation(inspect.type_info(base))
            always, sometimes = [], []
            # The client follows `continue` itself, and does not hand it on.
            for field in (f for f in info.fields if not keyword.iskeyword(f.encode_name)):
                is_optional = not field.required and field.default is field.default_factory
                line = f"    {field.encode_name}: {self._annotation(field.type)}\n"
                (sometimes if is_optional else always).append(line)
            self.classes[name] = _written(name, "".join(always), "".join(sometimes))
        return name

    def text(self, about, earlier_module=""):
        body = "\n\n".join(self.classes.values())
        typing = "Any, TypedDict" if "Any" in body else "TypedDict"
        imports = _imports(earlier_module, self.imported) if self.imported else ""
        return f'"""{about} {_NOTE}"""\n\nfrom typing import {typing}\n{imports}\n\n{body}'


def _written(name, always, sometimes):
    if not (always and sometimes):
        return f"class {name}(TypedDict{', total=False' * (not always)}):\n{always or sometimes}"
    extras = f"class _{name}Extras(TypedDict, total=False):\n{sometimes}"
    return f"{extras}\n\nclass {name}(_{name}Extras):\n{always}"


def _imports(module, names):
    lines = "".join(f"    {name},\n" for name in sorted(names, key=str.lower))
    return f"\nfrom gpu_inventory.client.{module} import (\n{lines})\n"


def generate():
    bodies = [route.body for route in ROUTES.values()]
    of_fits = [body for body in bodies if body.__module__ == fit_bodies.__name__]
    lists = _Module(body for body in bodies if body not in of_fits)
    fits = _Module([fit_bodies.FitAnswer, *of_fits], lists.classes)
    names = sorted([*lists.classes, *fits.classes, "HoldAnswer", "InventoryError"])
    about = "The shapes of the daemon's answers. A newer daemon may add keys, and enum values."
    return {
        FOLDER / "_list_types.py": lists.text("The answers that list and count."),
        FOLDER / "_fit_types.py": fits.text("The answers to fits and holds.", "_list_types"),
        FOLDER / "types.py": f'"""{about}\n\n{_NOTE}\n"""\n'
        + _imports("_fit_types", fits.classes)
        + "from gpu_inventory.client._hold_answer import HoldAnswer\n"
        + "from gpu_inventory.client._http import InventoryError"
        + _imports("_list_types", lists.classes)
        + "\n__all__ = [\n{}]\n".format("".join(f'    "{name}",\n' for name in names)),
    }


if __name__ == "__main__":
    for path, text in generate().items():
        path.write_text(text)
