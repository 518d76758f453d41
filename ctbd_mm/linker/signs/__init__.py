"""The sign network: a second linker for small pages, which reads their words with MiniLM."""
