"""The one way to ask "what if": a scenario, with pods and nodes added or taken away."""
