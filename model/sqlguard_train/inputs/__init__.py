"""The second model, which scores a raw value: its data, training and evaluation."""
