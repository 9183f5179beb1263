"""A mail server on loopback that keeps what it is sent."""

import re

from metaserver.demo.post import MailServer


class Mailbox(MailServer):
    def __init__(self):
        self.messages = []
        super().__init__()

    def takes(self, recipient_line):
        return b"nobody@" not in recipient_line

    def receive(self, message):
        self.messages.append(message)

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    def link_for(self, address):
        return re.search(r"^http\S+", self.to(address)[-1].get_content(), re.MULTILINE)[0]
