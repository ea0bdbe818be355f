"""What libraries pickle, keep and inspect: one TOML file a library, described in docs/models.md."""
