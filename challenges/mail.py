"""Plain-text mail. With no mail server set nothing is sent, and callers offer a link to hand over instead."""

import logging
from collections.abc import Iterable

from django.conf import settings
from django.core.mail import EmailMessage, get_connection

logger = logging.getLogger(__name__)


class Undelivered(Exception):
    """Pages and the API answer it with status 503."""


def is_set_up() -> bool:
    return bool(settings.EMAIL_HOST)


def send(recipients: Iterable[str], subject: str, body: str) -> bool:
    """One message each, so nobody learns another's address. True if the mail server took any of them."""
    if not is_set_up():
        return False
    one_line = " ".join(subject.split())
    taken = 0
    try:
        with get_connection() as connection:
            for address in dict.fromkeys(recipients):
                try:
                    taken += EmailMessage(one_line, body, to=[address], connection=connection).send()
                except (OSError, ValueError) as error:
                    logger.warning("The mail server refused a message: %s", error)
    except OSError as error:
        logger.warning("The mail server cannot be used: %s", error)
    return taken > 0


def send_or_fail(recipient: str, subject: str, body: str) -> None:
    """For a message that somebody is waiting for."""
    if not send([recipient], subject, body):
        raise Undelivered("The mail server did not take the message. Try again later, or tell the organizers.")
