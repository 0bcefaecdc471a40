"""Running dreams, and reviewing and applying what they did."""
