"""The subcommands of `metaserver`. `metaserver.cli` lists them."""
