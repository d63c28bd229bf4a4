"""Describe the public names, signatures and flags as JSON. Run it at a release, to record what that release offers."""

import dataclasses
import importlib
import inspect
import json
from argparse import ArgumentParser

from bgsc.cli._main import COMMANDS

PACKAGES = ("", ".cli", ".fast", ".learning", ".plots", ".reference", ".verification", ".verification.strategies")


def parameters(function):
    """Each parameter's kind, its place if it may be positional, and its default."""
    described = {}
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        described[name] = {
            "kind": parameter.kind.name,
            "place": place if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD else None,
            "default": "required" if parameter.default is parameter.empty else repr(parameter.default),
        }
    return described


def members(cls):
    """What bgsc defines on a class, and not what it inherits from a library."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("bgsc")]
    names = {name for base in ours for name in vars(base)}
    names |= {field.name for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else set()
    for name in sorted(names):
        if name in ("__bool__", "__call__") or not (name.startswith("_") or name.endswith("_request")):
            member = getattr(cls, name, None)
            yield name, parameters(member) if inspect.isroutine(member) else {}


def python_names():
    for suffix in PACKAGES:
        package = importlib.import_module(f"bgsc{suffix}")
        for name in package.__all__:
            value, path = getattr(package, name), f"bgsc{suffix}.{name}"
            if inspect.isclass(value):
                yield from ((f"{path}.{member}", described) for member, described in members(value))
                errors = [base for base in value.__mro__ if issubclass(base, Exception)]
                yield from ((f"{path} is a {base.__name__}", {}) for base in errors)
            try:
                yield path, parameters(value)
            except (TypeError, ValueError):  # a module, or an exception that has Python's own constructor
                yield path, {}


def flags():
    for name, command in COMMANDS.items():
        parser = ArgumentParser()
        command.configure(parser)
        positional = [action for action in parser._actions if not action.option_strings]
        described = {}
        for action in parser._actions:
            for flag in action.option_strings or [action.dest]:
                described[flag] = {
                    "kind": f"{type(action).__name__} of {action.nargs}",
                    "place": positional.index(action) if action in positional else None,
                    "default": "required" if action.required else repr(action.default),
                }
                for choice in action.choices or ():
                    described[f"{flag} {choice}"] = {"default": "a choice"}
        yield f"bgsc {name}", described


def surface():
    return dict(python_names()) | dict(flags())


if __name__ == "__main__":
    entries = [f"{json.dumps(name)}: {json.dumps(described)}" for name, described in sorted(surface().items())]
    print("{\n" + ",\n".join(entries) + "\n}")
