"""Turns stored requests and uploaded runs into metrics, scores, rankings and error reports."""
