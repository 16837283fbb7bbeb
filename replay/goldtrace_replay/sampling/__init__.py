"""Making the draws that the gate asks for: run, noted for a resume, scored, and paid for."""
