"""Signing up, logging in and passwords, on django-allauth."""
