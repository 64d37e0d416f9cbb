"""What training reads from disk: sampled pianos, MIDI, rooms, noise and recordings."""
