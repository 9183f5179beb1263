"""The server's part of the annotation editor: loading, saving, searching, and operations on all documents."""
