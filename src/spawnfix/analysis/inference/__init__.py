"""What an expression may be, worked out backwards and on demand."""
