"""The way in: the receiver appends spans to the log, and the projector stores them."""
