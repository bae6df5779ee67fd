"""The pour as one policy: a learned manager chooses, on every step, which of three frozen skills acts."""
