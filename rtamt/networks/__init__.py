"""From features to each key's onset, frame and velocity outputs: the LSTM, the CNN and the BiLSTM."""
