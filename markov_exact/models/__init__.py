"""Landscapes, the genetic algorithm, annealers, schedules and closed-form bounds."""

import lazy_loader

__getattr__, __dir__, _ = lazy_loader.attach(
    __name__, submodules=["bounds", "examples", "landscapes", "schedules"]
)
