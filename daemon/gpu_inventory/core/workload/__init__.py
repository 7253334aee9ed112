"""The question of a fit, and the steps that turn its pods into what the scheduler sees."""
