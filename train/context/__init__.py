"""The networks that read a bilstm's evidence in its context: one rescores the notes, and one finds the pedal."""
