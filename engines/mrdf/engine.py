"""Loads a server's knowledge, and learns exchanges from its chat."""

from sociolect.engines import Engine, Home, Model, SociolectError, TrainingJob, TrainingReport


class MrdfEngine(Engine):
    async def load(self, home: Home) -> Model:
        raise SociolectError("MRDF can't answer yet.")

    def train(self, job: TrainingJob) -> TrainingReport:
        raise SociolectError("MRDF can't learn yet.")
