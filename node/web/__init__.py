"""The pages. Each calls the registry, as any other surface does."""
