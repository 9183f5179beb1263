"""The ways in which a request and its response can travel. Each module here registers one `Transport`."""
