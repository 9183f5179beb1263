"""The editor's side of the server: saving, finding, and operations across documents."""
