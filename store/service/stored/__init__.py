"""The forms in which plans, states, findings and secrets are kept."""
