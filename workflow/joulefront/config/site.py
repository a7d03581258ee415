"""Site matters, which live in a profile's site.yaml and not in a study."""

import shlex
import shutil

from pydantic import Field

from joulefront.config.fields import Model, Name, Text
from joulefront.errors import BadInput, suggestion
from joulefront.machine.mpi import own_tool, system_launcher

DEFAULT_MPI = "default"


class Site(Model):
    """The machine that a profile runs studies on."""

    mpis: dict[Name, Text] = Field(default={})
    """Launchers by name, each with any arguments of its own, for a program's `mpi` key."""

    def launcher(self, name: str) -> list[str]:
        """The named launcher's absolute path, and its arguments."""
        if name in self.mpis:
            program, *arguments = shlex.split(self.mpis[name]) or [""]
            if found := shutil.which(program):
                return [found, *arguments]
            raise BadInput(f"the launcher of MPI '{name}' is not found: '{program}'")
        finders = {DEFAULT_MPI: lambda: own_tool("mpiexec"), "system": system_launcher}
        if name not in finders:
            hint = suggestion(name, [*finders, *self.mpis])
            raise BadInput(f"no MPI is named '{name}' in the profile's site.yaml; {hint}")
        if found := finders[name]():
            return [found]
        raise BadInput(
            f"MPI '{name}' has no mpiexec on PATH. Load your MPI module, or `pip install mpich`"
        )
