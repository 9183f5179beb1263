"""Sign-up, login and passwords, built on django-allauth."""
