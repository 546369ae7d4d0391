"""Imports every module, to expose a missing library that only a lazily imported module needs."""

import pkgutil
import sys
from importlib import import_module

import lobula
import lobula_app
from lobula_app.linux_requirements import describe_missing_requirements
from lobula_app.selftest.context import CheckContext, require_condition


def check_modules(context: CheckContext) -> str:
    if sys.platform == "linux":
        error_message = describe_missing_requirements(needs_display=False)
        require_condition(not error_message, str(error_message))
    module_names = [
        module.name
        for package in (lobula, lobula_app)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        # Some recipes need PyTorch. The subpackages listed here import all that users run.
        if not module.name.startswith("lobula.training.")
        or module.name.split(".")[2] in ("user", "evaluation", "chen", "sampat")
    ]
    require_condition(
        "lobula_app.dialogs.export.export_dialog" in module_names, "The modules cannot be listed."
    )
    for name in module_names:
        import_module(name)
    return f"imported {len(module_names)} modules"
