"""Making the attempts that the gate asks for: run, noted for a resume, scored, and paid for."""
