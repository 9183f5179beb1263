"""The demo's SMTP server, which listens on loopback and writes messages to a file."""

import email
import email.policy
import socketserver
import threading
from email.message import EmailMessage
from pathlib import Path


class _Session(socketserver.StreamRequestHandler):
    server: "MailServer"

    def handle(self) -> None:
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            reply = b"250 ok"
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                self.server.receive(email.message_from_bytes(self._data(), policy=email.policy.default))
            elif line.upper().startswith(b"RCPT"):
                reply = self.server.reply_to_recipient(line)
            elif line.upper().startswith(b"QUIT"):
                reply = b"221 bye"
            self.wfile.write(reply + b"\r\n")

    def _data(self) -> bytes:
        lines = []
        while (line := self.rfile.readline()) not in (b".\r\n", b""):
            lines.append(line.removeprefix(b"."))
        return b"".join(lines)


class MailServer(socketserver.ThreadingTCPServer):
    """Appends each message to a file."""

    daemon_threads = True

    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__(("127.0.0.1", 0), _Session)
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def reply_to_recipient(self, line: bytes) -> bytes:
        return b"250 ok"

    def receive(self, message: EmailMessage) -> None:
        subject, body = str(message["Subject"]), "\n".join(message.get_content().splitlines())
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"To: {message['To']}\nSubject: {subject}\n\n{body}\n\n{'-' * 40}\n")
