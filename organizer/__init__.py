"""Setting a challenge up and running it. Pages, the API and the challenge file all call these functions.

Each takes the `Actor` for the audit log, and raises ValidationError, by model field where one is at fault.
"""
