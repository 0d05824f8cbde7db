"""What comes with simt."""

from typing import Any

from simt.launch.finding import builtin_names, find_kernel
from simt.target.config import config_names, load_config


def catalog() -> dict[str, dict[str, dict[str, Any]]]:
    """The built-in `kernels` (summary, params, inputs) and `configs` (description and every key), by name."""
    kernels = {name: find_kernel(name) for name in builtin_names()}
    return {
        "kernels": {
            name: {
                "summary": kernel.summary,
                "params": {parameter.name: parameter.default for parameter in kernel.parameters},
                "inputs": dict(kernel.input_types),
            }
            for name, kernel in kernels.items()
        },
        "configs": {name: load_config(name).to_dict() for name in config_names()},
    }
