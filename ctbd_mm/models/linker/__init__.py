"""The bundled linker's networks in torch, and their losses."""
