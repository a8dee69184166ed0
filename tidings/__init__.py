"""The command line and the demo: the only code that sees every role."""

try:
    import federation  # noqa: F401 - it refuses a system on which nothing else can be loaded
except ImportError as refusal:
    raise SystemExit(f"Error: {refusal}") from None
