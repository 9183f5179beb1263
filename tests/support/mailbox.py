"""A mail server on loopback that keeps what it is sent."""

import os
import re
from pathlib import Path
from unittest.mock import patch

from metaserver.demo.mail_server import MailServer


def send_all_queued():
    """Do the worker's job, without the time limit that would make a test depend on the machine's speed."""
    from challenges import mail

    with patch.object(mail, "SECONDS_PER_JOB", 600):
        mail.send_queued()


class Mailbox(MailServer):
    def __init__(self):
        self.messages = []
        self.refusals = {"nobody@example.org": b"550 no such mailbox"}
        super().__init__(Path(os.devnull))

    def reply_to_recipient(self, line):
        return self.refusals.get(re.search("<(.*)>", line.decode())[1], b"250 ok")

    def receive(self, message):
        self.messages.append(message)

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    def link_for(self, address):
        return re.search(r"^http\S+", self.to(address)[-1].get_content(), re.MULTILINE)[0]
