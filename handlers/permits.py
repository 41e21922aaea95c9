"""A step of the permit flow. Its write commits together with the run's move to the next step."""

import ferryman
from models import Permit


def report(step: ferryman.Step) -> None:
    problem = f"{step.failure['step']}: {step.failure['error']}" if step.failure else None
    Permit.update(problem=problem).where(Permit.id == step.event["id"]).execute()
