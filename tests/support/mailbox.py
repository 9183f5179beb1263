"""A mail server on loopback that keeps what it is sent."""

import email
import email.policy
import re
import socketserver
import threading


class _Session(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            reply = b"250 ok"
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                lines = [each.removeprefix(b".") for each in iter(self.rfile.readline, b".\r\n")]
                self.server.messages.append(email.message_from_bytes(b"".join(lines), policy=email.policy.default))
            elif line.upper().startswith(b"RCPT") and b"nobody@" in line:
                reply = b"550 no such mailbox"
            elif line.upper().startswith(b"QUIT"):
                reply = b"221 bye"
            self.wfile.write(reply + b"\r\n")


class Mailbox(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Session)
        self.messages, self.port = [], self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def to(self, address):
        return [message for message in self.messages if message["To"] == address]

    def link_for(self, address):
        return re.search(r"^http\S+", self.to(address)[-1].get_content(), re.MULTILINE)[0]
