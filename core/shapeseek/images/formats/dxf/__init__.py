"""Read a DXF file as the parts that its curves enclose."""
