"""Small servers that teams download and build on, one for each protocol. They import nothing from this project."""
