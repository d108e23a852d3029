"""The cases that scripts/survey.py times, one module a topic."""
