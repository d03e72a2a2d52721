"""Checks an installed package: run it with that environment's Python, from outside the checkout."""

import json
import re
import subprocess
import sys
from pathlib import Path

import servefit

package = Path(servefit.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "commands.pyi").exists()

system = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")
for binary in [package / "bin" / "servefit", *package.glob("_core*.so")]:
    for name, path in re.findall(r"(\S+) => (.*)", subprocess.check_output(["ldd", binary], text=True)):
        assert system.match(name) or path.startswith(str(package.parent)), f"{name} is not bundled: {path}"

plan = servefit.plan(model="Qwen3-32B", device="h200_sxm", gpus=16, isl=4000, osl=500, tpot=30)
command = [str(Path(sys.prefix) / "bin" / "servefit"), *plan.command_line.split()[1:], "--json"]
assert plan.ok and plan.to_dict() == json.loads(subprocess.check_output(command))
print("The installed package and its command agree, and their libraries are bundled.")
