"""Build an instance's problem in a worker, from its mapped data and any code of the user's."""

from collections.abc import Mapping
from typing import Any

from sparsebench.config import registry
from sparsebench.core.problem import Problem
from sparsebench.core.scoring import Metric
from sparsebench.execution import data_file
from sparsebench.execution.memory import settle_allocator
from sparsebench.execution.plug_ins import PlugIns
from sparsebench.execution.tasks import Contender, Instance, Setup


class Poser:
    """It remembers the problems of the instance that it was last asked about."""

    def __init__(self, setup: Setup, plug_ins: PlugIns) -> None:
        self._setup, self._plug_ins = setup, plug_ins
        self.kind = registry.kind_named(setup.kind)
        self._maps: dict[tuple[str, bool], Any] = {}  # by file, and whether it is private
        self._problems: dict[tuple[str, bool], Problem] = {}

    def release_data(self) -> None:
        self._maps, self._problems = {}, {}

    def turn_to(self, instance: Instance) -> None:
        self._problems = {}
        for code in self._setup.code_of(instance):
            self._plug_ins.function(code)

    def metrics(self) -> dict[str, Metric]:
        return {name: self._plug_ins.function(code) for name, code in self._setup.metrics.items()}

    def shared(self, instance: Instance, contender: Contender | None, protected: bool) -> Problem:
        """One for all the runs that pose it alike. If `protected`, nothing can change its data."""
        parameters = self._parameters(instance, contender)
        key = repr(parameters) if self.kind.solver_parameters else "", protected
        if key not in self._problems:
            file = instance.data["file"], not protected
            if file not in self._maps:
                self._maps[file] = data_file.map_file(*file)
            self._problems[key] = self._pose(instance, parameters, self._maps[file])
        return self._problems[key]

    def private(self, instance: Instance, contender: Contender) -> Problem:
        """A new one, on a map of the data in which any change stays."""
        memory = data_file.map_file(instance.data["file"], True)
        return self._pose(instance, self._parameters(instance, contender), memory)

    def _parameters(self, instance: Instance, contender: Contender | None) -> Mapping[str, Any]:
        if contender is None:
            return instance.parameters
        return self.kind.for_solver(contender.name, {**instance.parameters, **contender.overrides})

    def _pose(self, instance: Instance, parameters: Mapping[str, Any], memory: Any) -> Problem:
        setup, function = self._setup, self._plug_ins.function
        data = data_file.read_data(memory, instance.data).protected()
        settle_allocator(data.size)
        models = {
            name: function(setup.models[parameters[name]])
            for name in self.kind.code_parameters
            if name in parameters
        }
        own = function(setup.problem) if setup.problem else None
        return self.kind.pose(data, setup.tol, {**parameters, **models}, own)
