"""A self-hosted memory server for AI agents. docs/design.md describes the layers."""
