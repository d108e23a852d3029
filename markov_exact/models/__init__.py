"""Landscapes, the genetic algorithm, annealers, schedules and closed-form bounds."""
